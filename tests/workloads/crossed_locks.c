/* Two threads take two locks in opposite orders, and hang. */
#include <pthread.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static void *transfer(void *unused)
{
	pthread_mutex_lock(&accounts);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(&ledger);
	return NULL;
}

static void *audit(void *unused)
{
	pthread_mutex_lock(&ledger);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(&accounts);
	return NULL;
}

int main(void)
{
	pthread_t first, second;

	pthread_barrier_init(&both_hold_one, NULL, 2);
	pthread_create(&first, NULL, transfer, NULL);
	pthread_create(&second, NULL, audit, NULL);
	pthread_join(first, NULL);
	pthread_join(second, NULL);
	return 0;
}
