#include "binary/copy.h"

#include <grp.h>
#include <linux/securebits.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>

#include "base/clock.h"
#include "base/text.h"
#include "binary/sections.h"
#include "binary/worker.h"

#define MAX_LOCAL_BYTES (64 * MIB)
#define MAX_WHOLE_BYTES (256 * MIB) /* a larger file that is not local loses its DWARF */
/* For all copies together. A file that is not local has no other way to be read. */
#define LOCAL_BUDGET_BYTES (256 * MIB)
#define REMOTE_BUDGET_BYTES GIB
#define STEP_BYTES MIB
#define STEP_TIMEOUT_NS NS_PER_S
#define COPY_TIMEOUT_NS (10 * NS_PER_S)

/* The worker sends one of these after each step. */
struct progress {
	int result; /* 1 while there is more to do */
	uint64_t copied_bytes;
	struct file_status status;
};

int reopen_for_reading(int handle)
{
	char link[48];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	/* Without O_NONBLOCK, a lease on the file would hold us for 45 seconds. */
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool copy_range(int to, int from, off_t start, off_t end)
{
	if (lseek(to, start, SEEK_SET) < 0)
		return false;
	while (start < end)
		if (sendfile(to, from, &start, end - start) <= 0)
			return false;
	return true;
}

static int adopt_copy(int fd, const char *path, const struct file_status *original,
		      uint64_t copied_bytes, struct binary **out)
{
	struct cb_error ignored;

	/* Workers are handed this descriptor, which was opened for writing. */
	fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK);
	TRY(binary_from_fd(fd, path, out, &ignored));
	binary_mark_copy(*out, original, copied_bytes);
	return 0;
}

struct binary *copy_local_binary(const struct binary *binary)
{
	uint64_t size = binary_size(binary);
	struct binary *copy = NULL;

	if (size > MAX_LOCAL_BYTES || binary_copied_bytes() + size > LOCAL_BUDGET_BYTES)
		return NULL;

	scoped(fd) int fd = memfd_create("binary", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd >= 0 && copy_range(fd, binary_fd(binary), 0, size) && binary_is_unchanged(binary))
		adopt_copy(move_fd(fd), binary_path(binary), binary_origin(binary), size, &copy);
	return copy;
}

/* ---- In the worker ---- */

/* FUSE admits only the user who mounted it, or only those in its user namespace. */
static void take_rights_of(uint32_t tid)
{
	struct stat thread;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%u/ns/user", tid);

	scoped(fd) int user_namespace = open(path, O_RDONLY | O_CLOEXEC);

	snprintf(path, sizeof(path), "/proc/%u", tid);
	if (stat(path, &thread) < 0)
		return;
	/* Entering the namespace takes our capabilities. A failure shows when the file is opened.
	 */
	prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP);
	(void)!setgroups(0, NULL);
	(void)!setresgid(thread.st_gid, thread.st_gid, thread.st_gid);
	(void)!setresuid(thread.st_uid, thread.st_uid, thread.st_uid);
	setns(user_namespace, CLONE_NEWUSER);
}

/* The end of the DWARF section that holds all of a step, or 0. */
static uint64_t end_of_dwarf(const struct sections *sections, uint64_t offset)
{
	for (size_t i = 0; i < sections->count; i++) {
		const Elf64_Shdr *section = sections_at(sections, i);
		const char *name = section && section->sh_name < sections->names_size
					   ? sections->names + section->sh_name
					   : "";

		if (starts_with(name, ".debug_") && strcmp(name, ".debug_frame") != 0 &&
		    section->sh_offset <= offset &&
		    offset + STEP_BYTES <= section->sh_offset + section->sh_size)
			return section->sh_offset + section->sh_size;
	}
	return 0;
}

static int copy_in_steps(int socket, int from, int to, struct progress *progress)
{
	scoped(binary) struct binary *binary = NULL;
	scoped(sections) struct sections sections = {};
	struct cb_error ignored;

	TRY(binary_from_fd(from, "", &binary, &ignored));
	progress->status = *binary_origin(binary);

	uint64_t size = binary_size(binary);

	if (size > MAX_WHOLE_BYTES)
		sections_init(&sections, binary);
	for (uint64_t at = 0, end; at < size; at = end) {
		if ((end = end_of_dwarf(&sections, at)))
			continue;
		end = min_u64(size, at + STEP_BYTES);
		progress->copied_bytes += end - at;
		if (!copy_range(to, from, at, end) ||
		    !message_send(socket, progress, sizeof(*progress), NULL))
			return -EIO;
	}
	return ftruncate(to, size) == 0 && binary_is_unchanged(binary) ? 0 : -EIO;
}

static void serve(int socket, const void *unused)
{
	scoped(message_fds) struct message_fds fds = {};
	struct progress progress = { .result = 1 };
	struct stat status;
	uint32_t tid;

	if (!message_receive(socket, &tid, sizeof(tid), &fds) || fds.count != 2)
		return;

	int handle = fds.items[0];
	int fd = fstat(handle, &status) == 0 && S_ISREG(status.st_mode) ? reopen_for_reading(handle)
									: -1;

	if (fd < 0 && tid) {
		take_rights_of(tid);
		if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode))
			fd = reopen_for_reading(handle);
	}
	progress.result = fd < 0 ? -ENOENT : copy_in_steps(socket, fd, fds.items[1], &progress);
	message_send(socket, &progress, sizeof(progress), NULL);
}

/* ---- In our process ---- */

int copy_remote_binary(int handle, const char *path, uint32_t tid, struct binary **out)
{
	scoped(fd) int fd = memfd_create("binary", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	uint64_t deadline_ns = monotonic_ns() + COPY_TIMEOUT_NS;
	struct progress progress = { .result = 1 };
	struct worker worker = {};

	if (fd < 0 || !worker_start(&worker, serve, NULL))
		return -ENOMEM;
	message_send(worker.socket, &tid, sizeof(tid), &(struct message_fds){ { handle, fd }, 2 });
	while (progress.result > 0) {
		if (monotonic_ns() > deadline_ns ||
		    !worker_receive(&worker, &progress, sizeof(progress), NULL, STEP_TIMEOUT_NS))
			progress.result = -ETIMEDOUT;
		else if (binary_copied_bytes() + progress.copied_bytes > REMOTE_BUDGET_BYTES)
			progress.result = -EFBIG;
	}
	worker_stop(&worker);
	TRY(progress.result);
	return adopt_copy(move_fd(fd), path, &progress.status, progress.copied_bytes, out);
}
