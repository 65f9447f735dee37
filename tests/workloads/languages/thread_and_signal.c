/* Calls getppid from a second thread and getuid from a signal handler, 50 times each. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static void *worker(void *unused)
{
	for (int i = 0; i < 50; i++)
		getppid();
	return unused;
}

static volatile uid_t user;

static void handler(int number)
{
	user = getuid();
}

int main(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, worker, NULL) || pthread_join(thread, NULL))
		return 1;
	signal(SIGUSR1, handler);
	for (int i = 0; i < 50; i++)
		raise(SIGUSR1);
	return 0;
}
