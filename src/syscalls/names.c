/* Errors and signals. Their numbers are the same in every ABI that we know. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>

#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "syscalls/syscalls.h"

#define KERNEL_ERRNO_FIRST 512
#define SIGNAL_REALTIME_FIRST 32
#define SIGNAL_LAST 64

/* The kernel's own codes, which tracers see and the C library does not know. */
static const char *const kernel_errnos[] = {
	"ERESTARTSYS",
	"ERESTARTNOINTR",
	"ERESTARTNOHAND",
	"ENOIOCTLCMD",
	"ERESTART_RESTARTBLOCK",
	"EPROBE_DEFER",
	"EOPENSTALE",
	"ENOPARAM",
	NULL,
	"EBADHANDLE",
	"ENOTSYNC",
	"EBADCOOKIE",
	"ENOTSUPP",
	"ETOOSMALL",
	"ESERVERFAULT",
	"EBADTYPE",
	"EJUKEBOX",
	"EIOCBQUEUED",
	"ERECALLCONFLICT",
};

struct syscall_name errno_name(int error)
{
	struct syscall_name name;
	size_t kernel_index = (size_t)error - KERNEL_ERRNO_FIRST;
	const char *known = error > 0 ? strerrorname_np(error) : NULL;

	if (kernel_index < ARRAY_SIZE(kernel_errnos))
		known = kernel_errnos[kernel_index];
	if (known)
		*stpncpy(name.text, known, sizeof(name.text) - 1) = '\0';
	else
		snprintf(name.text, sizeof(name.text), "errno_%d", error);
	return name;
}

struct syscall_name signal_name(int signal)
{
	struct syscall_name name;
	const char *known = signal == SIGIO ? "IO" : sigabbrev_np(signal);

	if (known)
		snprintf(name.text, sizeof(name.text), "SIG%s", known);
	else if (signal == SIGNAL_REALTIME_FIRST)
		snprintf(name.text, sizeof(name.text), "SIGRTMIN");
	else if (signal > SIGNAL_REALTIME_FIRST && signal <= SIGNAL_LAST)
		snprintf(name.text, sizeof(name.text), "SIGRT_%d", signal - SIGNAL_REALTIME_FIRST);
	else
		snprintf(name.text, sizeof(name.text), "%d", signal);
	return name;
}

static int number_of(const char *text, struct syscall_name (*name_of)(int), const char *prefix,
		     int last)
{
	struct cb_error ignored;
	uint64_t given;

	if (parse_count(text, 1, last, &given, &ignored) == 0)
		return (int)given;
	for (int number = 1; number <= last; number++) {
		struct syscall_name name = name_of(number);

		if (!strcasecmp(text, name.text) || (starts_with(name.text, prefix) &&
						     !strcasecmp(text, name.text + strlen(prefix))))
			return number;
	}
	return 0;
}

int errno_number(const char *text)
{
	return number_of(text, errno_name, "E", MAX_ERRNO);
}

int signal_number(const char *text)
{
	return number_of(text, signal_name, "SIG", SIGNAL_LAST);
}
