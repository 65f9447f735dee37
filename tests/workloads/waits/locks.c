/* Each mode plants one kind of lock trouble, beside a worker that is only idle. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define ROUNDS 20
#define HOLD_US 10000

static pthread_mutex_t inventory = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t routes = PTHREAD_RWLOCK_INITIALIZER;
static struct {
	long padding[4];
	pthread_mutex_t lock;
} cache = { .lock = PTHREAD_MUTEX_INITIALIZER };
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_has_work = PTHREAD_COND_INITIALIZER;
static sem_t jobs;
static pthread_barrier_t ready;
static const char *mode;
static const char *path;
static sem_t *gate;
static int semaphore_set;
static int fd;

static bool is(const char *name)
{
	return !strcmp(mode, name);
}

static void lock_file(int command, short type)
{
	if (fcntl(fd, command, &(struct flock){ .l_type = type }) < 0)
		abort();
}

static inline __attribute__((always_inline)) void take(bool is_writer)
{
	if (is("mutex"))
		pthread_mutex_lock(&inventory);
	else if (is("member"))
		pthread_mutex_lock(&cache.lock);
	else if (is("rwlock"))
		(is_writer ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&routes);
	else if (is("semaphore"))
		sem_wait(gate);
	else if (is("sysv"))
		semop(semaphore_set, &(struct sembuf){ .sem_op = -1 }, 1);
	else if (is("flock"))
		flock(fd, LOCK_EX);
	else if (is("polled"))
		while (flock(fd, LOCK_EX | LOCK_NB) < 0)
			usleep(HOLD_US / 4);
	else
		lock_file(is("ofd") ? F_OFD_SETLKW : F_SETLKW, F_WRLCK);
}

static inline __attribute__((always_inline)) void release(void)
{
	if (is("mutex"))
		pthread_mutex_unlock(&inventory);
	else if (is("member"))
		pthread_mutex_unlock(&cache.lock);
	else if (is("rwlock"))
		pthread_rwlock_unlock(&routes);
	else if (is("semaphore"))
		sem_post(gate);
	else if (is("sysv"))
		semop(semaphore_set, &(struct sembuf){ .sem_op = 1 }, 1);
	else if (is("flock") || is("polled"))
		flock(fd, LOCK_UN);
	else
		lock_file(is("ofd") ? F_OFD_SETLK : F_SETLK, F_UNLCK);
}

static NOINLINE void *restock(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		take(true);
		usleep(HOLD_US);
		release();
		usleep(HOLD_US / 10);
	}
	return NULL;
}

static NOINLINE void *sell(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		take(false);
		usleep(HOLD_US / 5);
		release();
		usleep(HOLD_US / 10);
	}
	return NULL;
}

static NOINLINE void *idle_on_condition(void *unused)
{
	pthread_mutex_lock(&queue_lock);
	while (!pthread_cond_wait(&queue_has_work, &queue_lock))
		;
	return NULL;
}

static NOINLINE void *idle_on_semaphore(void *unused)
{
	while (!sem_wait(&jobs))
		;
	return NULL;
}

static pthread_t start(void *(*function)(void *))
{
	pthread_t thread;

	pthread_create(&thread, NULL, function, NULL);
	return thread;
}

static void contend_in_threads(void)
{
	pthread_t threads[] = { start(restock), start(sell), start(sell), start(sell) };

	for (int i = 0; i < 4; i++) {
		pthread_join(threads[i], NULL);
		sem_post(&jobs);
	}
}

static void contend_in_processes(void)
{
	gate = mmap(NULL, sizeof(*gate), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	sem_init(gate, true, 1);
	semaphore_set = semget(IPC_PRIVATE, 1, 0600);
	semctl(semaphore_set, 0, SETVAL, 1);
	for (int i = 0; i < 4; i++) {
		if (fork())
			continue;
		fd = open(path, O_RDWR | O_CREAT, 0600);
		(i ? sell : restock)(NULL);
		_exit(0);
	}
	while (wait(NULL) > 0)
		;
	semctl(semaphore_set, 0, IPC_RMID);
}

static NOINLINE void *reroute(void *unused)
{
	pthread_rwlock_wrlock(&routes);
	pthread_barrier_wait(&ready);
	pthread_mutex_lock(&inventory);
	return NULL;
}

static NOINLINE void *leave_locked(void *unused)
{
	pthread_mutex_lock(&inventory);
	return NULL;
}

/* None of these ends. In the last, a thread waits for one that is only slow. */
static NOINLINE void hang(void)
{
	pthread_barrier_init(&ready, NULL, 2);
	if (is("hang_abandoned"))
		pthread_join(start(leave_locked), NULL);
	pthread_mutex_lock(&inventory);
	if (is("hang_self")) {
		pthread_mutex_lock(&inventory);
	} else if (is("hang_join")) {
		pthread_join(start(leave_locked), NULL);
	} else if (is("hang_rwlock")) {
		start(reroute);
		pthread_barrier_wait(&ready);
		pthread_rwlock_rdlock(&routes);
	} else {
		start(leave_locked);
		start(leave_locked);
		sleep(1000);
	}
}

int main(int argc, char **argv)
{
	mode = argv[1];
	path = argv[2];
	sem_init(&jobs, false, 0);
	start(idle_on_condition);
	start(idle_on_semaphore);
	if (!strncmp(mode, "hang", 4))
		hang();
	else if (argc > 2)
		contend_in_processes();
	else
		contend_in_threads();
	return 0;
}
