#include "analysis/failures.h"

#include "analysis/frames.h"
#include "base/text.h"

#define DEEP_IN_LIBRARY 6 /* frames */
/* A command that went on for longer than this did not fail for what it had asked about. */
#define MAX_GIVING_UP_NS (500 * NS_PER_MS)

static bool is_among(const char *word, const char *words)
{
	size_t length = strlen(word);

	for (const char *at = words; length && (at = strstr(at, word)); at++)
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

/* The usual answers to questions, such as "is this a terminal?" or "is there a child left?". */
static bool is_usual_answer(const struct profile_key *key)
{
	static const struct {
		uint32_t error;
		const char *syscalls; /* NULL for any */
	} answers[] = {
		{ EAGAIN,
		  " read readv write writev recvfrom recvmsg recvmmsg sendto sendmsg sendmmsg "
		  "sendfile splice accept accept4 futex futex_time64 rt_sigtimedwait flock fcntl "
		  "preadv2 pwritev2 semop semtimedop io_uring_enter " },
		{ EINPROGRESS },
		{ EALREADY },
		{ EISCONN },
		{ EINTR },
		{ ENOTTY },
		{ ESPIPE },
		{ ECHILD },
		{ ENOSYS },
		{ ENODATA },
		{ ENOTSUP },
		{ ETIME },
		{ ENOPROTOOPT },
		{ EAFNOSUPPORT },
		{ ENOTSOCK },
		{ ETIMEDOUT, " futex futex_time64 futex_waitv " },
		{ EINVAL, " readlink readlinkat ioctl prctl arch_prctl rseq madvise rt_sigaction "
			  "fcntl sched_getaffinity clock_getres copy_file_range setsockopt "
			  "membarrier getsockopt " },
		{ EEXIST, " mkdir mkdirat epoll_ctl " },
		{ ENOENT, " epoll_ctl unlink unlinkat rmdir " },
		{ EPERM, " epoll_ctl " },
		{ EBADF, " close fcntl ioctl epoll_ctl " },
		{ ENOTCONN, " shutdown getpeername " },
		{ ESRCH, " kill tgkill " },
		{ EXDEV, " copy_file_range ioctl " },
		{ ENOSPC, " pkey_alloc " },
		{ EFAULT, " statx " },
		{ ENXIO, " openat lseek " },
	};
	struct syscall_name name = syscall_name(key->syscall);

	for (size_t i = 0; i < ARRAY_SIZE(answers); i++)
		if (answers[i].error == key->error &&
		    (!answers[i].syscalls || is_among(name.text, answers[i].syscalls)))
			return true;
	return false;
}

/* A library that runs the program, so that its lookups may be the program's. */
static bool is_runtime(const struct frame *frame)
{
	const char *file = basename(frame->module->id.path);

	return strstr(file, "python") || strstr(file, "ruby") || strstr(file, "perl") ||
	       strstr(file, "php") || strstr(file, "libnode") || strstr(file, "libuv");
}

/* Loaders, runtimes and libraries look for optional files of their own. */
static bool is_library_lookup(const struct stack *stack)
{
	static const char *const starts[] = {
		"Py_InitializeFromConfig",
		"_find_and_load",
		"pymain_run_python_",
		"OPENSSL_",
		"CONF_modules_load",
		"JNI_CreateJavaVM",
		"JLI_Launch",
		"node::InitializeOncePerProcess",
		"node::InitializeNodeWithArgs",
		"setlocale",
		"getaddrinfo",
		"dlopen",
		"runtime.osinit",
		"ruby_process_options",
	};
	uint32_t libc_frames = 0;

	while (libc_frames < stack->count && frame_is_libc(stack->frames[libc_frames]))
		libc_frames++;

	uint32_t library_frames = libc_frames;

	while (library_frames < stack->count &&
	       frame_is_system_library(stack->frames[library_frames]) &&
	       !strstr(stack->frames[library_frames]->module->id.path, "/lib/jvm/") &&
	       library_frames < libc_frames + DEEP_IN_LIBRARY)
		library_frames++;
	if (library_frames == libc_frames + DEEP_IN_LIBRARY &&
	    !is_runtime(stack->frames[libc_frames]))
		return true;
	/* More than it takes to get from fopen() to the kernel. */
	if (libc_frames > 5 || (libc_frames && libc_frames == stack->count))
		return true;
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		/* What a module does while it is imported is its own doing. */
		if (frame->kind == CODE_INTERPRETED && frame_is_application(frame))
			return false;
		if (frame->location_count && !strcmp(frame->locations->file, "<frozen getpath>"))
			return true;
		for (size_t k = 0; k < ARRAY_SIZE(starts); k++)
			if (starts_with(frame->name, starts[k]))
				return true;
	}
	return false;
}

static bool is_probe(const struct profile_key *key)
{
	static const char questions[] =
		" stat lstat stat64 lstat64 newfstatat fstatat64 statx statfs "
		"access faccessat faccessat2 readlink readlinkat getxattr lgetxattr ";
	static const char *const optional[] = { "/proc/", "/sys/", "/usr/share/locale/",
						"/usr/lib/locale/" };

	if (key->error != ENOENT && key->error != ENOTDIR && key->error != EACCES &&
	    key->error != ENETUNREACH)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(optional); i++)
		if (starts_with(key->target, optional[i]))
			return true;
	return (key->error != EACCES && is_among(syscall_name(key->syscall).text, questions)) ||
	       is_library_lookup(key->stack);
}

enum gravity failure_gravity(const struct profile_row *row)
{
	/* A client may hang up between requests. */
	if (row->key.error == ECONNRESET && row->key.reason.kind == CAUSE_INPUT)
		return FAILURE_ROUTINE;
	/* A summary has no errnos. */
	if (!row->key.error || row->is_search_step || is_usual_answer(&row->key))
		return FAILURE_ROUTINE;
	return is_probe(&row->key) ? FAILURE_PROBE : FAILURE_REAL;
}

bool failure_may_matter(const struct report *report, const struct profile_row *row)
{
	enum gravity gravity = failure_gravity(row);

	/* A command that failed may have done so for want of something that it only asked about. */
	return gravity == FAILURE_REAL || (gravity == FAILURE_PROBE && report->command_failed &&
					   row->last_failure_ns + MAX_GIVING_UP_NS >=
						   correlator_totals(report->correlator)->end_ns);
}

void select_failures(struct report *report, struct parts *parts)
{
	select_parts(report, &report->profile, failed_row, NULL, parts);
	select_rows(report, &report->profile.purposes.connections.exchanges, failed_row, NULL,
		    parts);
}
