/* With -fxray-instrument, it leaves a flight-data-recorder log of several buffers and threads. */
#include <pthread.h>

#define KEEP __attribute__((noinline))

int __xray_log_select_mode(const char *mode);
int __xray_log_init_mode(const char *mode, const char *options);
int __xray_patch(void);
int __xray_log_finalize(void);
int __xray_log_flushLog(void);

static volatile int sink;

KEEP static void leaf(void)
{
	sink++;
}

KEEP static int twice(void)
{
	leaf();
	leaf();
	return sink;
}

KEEP static int tail_caller(void)
{
	sink++;
	return twice();
}

KEEP static void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	sink++;
}

KEEP static void *worker(void *unused)
{
	for (int i = 0; i < 1000; i++)
		tail_caller();
	recurse(9);
	__xray_customevent("done", 4);
	return unused;
}

int main(void)
{
	pthread_t threads[3];

	__xray_log_select_mode("xray-fdr");
	__xray_log_init_mode("xray-fdr",
			     "func_duration_threshold_us=0:buffer_size=16384:buffer_max=99");
	__xray_patch();
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, worker, NULL);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	__xray_log_finalize();
	__xray_log_flushLog();
	return 0;
}
