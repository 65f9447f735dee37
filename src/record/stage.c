#include "record/stage.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

#define SLICE_NS (300 * NS_PER_US)

/*
 * The longer the recorder waits for a CPU, the more stacks the kernel must copy. From Linux 6.12,
 * a short slice gets a thread on the CPU sooner, without a greater share.
 */
static void ask_for_prompt_turns(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice_ns, deadline_ns, period_ns;
	} attr = { .size = sizeof(attr),
		   .nice = getpriority(PRIO_PROCESS, 0),
		   .slice_ns = SLICE_NS };

	syscall(SYS_sched_setattr, 0, &attr, 0);
	setpriority(PRIO_PROCESS, gettid(), RECORDER_NICENESS);
}

static void *run(void *context)
{
	struct stage *stage = context;

	pthread_setname_np(pthread_self(), stage->name);
	ask_for_prompt_turns();
	stage->result = stage->run(stage->context, &stage->error);
	stage->cpu_ns = thread_cpu_ns();
	return NULL;
}

int stage_start(struct stage *stage, struct cb_error *err)
{
	TRY(thread_start(&stage->thread, run, stage, err));
	stage->is_running = true;
	return 0;
}

int stage_join(struct stage *stage, int rc, struct cb_error *err)
{
	if (stage->is_running)
		pthread_join(stage->thread, NULL);
	stage->is_running = false;
	if (rc < 0 || stage->result == 0)
		return rc;
	*err = stage->error;
	return stage->result;
}
