#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

/* Opens a software event for all tasks on a CPU. -ENODEV means that the CPU is offline. */
static inline int perf_event_on_cpu(struct perf_event_attr *attr, int cpu, struct cb_error *err)
{
	attr->type = PERF_TYPE_SOFTWARE;
	attr->size = sizeof(*attr);

	int fd = syscall(SYS_perf_event_open, attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? error_errno(err, "open a perf event on CPU %d", cpu) : fd;
}
