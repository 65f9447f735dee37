/* Finding the file that was mapped, and no other. */
#include "unit.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/numbers.h"
#include "binary/locator.h"
#include "binary/safe_open.h"

#define ENDED_PID 0x3fffffff /* above any pid_max */

DEFINE_SCOPED(locator, struct locator *, locator_destroy)

static char folder[] = "/tmp/test_locator.XXXXXX";
static char program[PATH_MAX];
static int folder_fd;

static int set_up(void **state)
{
	folder_fd = mkdtemp(folder) ? open(folder, O_PATH) : -1;
	snprintf(program, sizeof(program), "%s/program", folder);
	return folder_fd < 0;
}

static int tear_down(void **state)
{
	static const char *const names[] = { "program", "fifo", "out", "up", "in" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		unlinkat(folder_fd, names[i], 0);
	return rmdir(folder);
}

/* Gives the new file another inode than the one that it replaces. */
static ino_t install(const char *source)
{
	scoped(fd) int from = open(source, O_RDONLY);
	scoped(fd) int to = openat(folder_fd, "new", O_WRONLY | O_CREAT, 0700);
	struct stat status;

	assert_true(sendfile(to, from, NULL, GIB) > 0);
	assert_int_equal(renameat(folder_fd, "new", folder_fd, "program"), 0);
	assert_int_equal(fstat(to, &status), 0);
	return status.st_ino;
}

static int locate(const struct mapped_file *file, struct binary **out)
{
	scoped(locator) struct locator *locator = NULL;
	struct cb_error err;

	assert_int_equal(locator_create(&locator, &err), 0);
	return locator_open(locator, file, out, &err);
}

static void another_file_at_the_path_is_refused(void **state)
{
	struct mapped_file by_inode = { ENDED_PID, .path = program, .inode = install("/bin/true") };
	struct mapped_file by_id = { ENDED_PID, .path = program };
	scoped(binary) struct binary *first = NULL;
	scoped(binary) struct binary *second = NULL;
	struct binary *none;

	assert_int_equal(locate(&by_inode, &first), 0);
	by_id.build_id = binary_build_id(first, &by_id.build_id_size);
	assert_int_equal(by_id.build_id_size, 20);
	assert_int_equal(locate(&by_id, &second), 0);
	install("/bin/sh");
	assert_int_equal(locate(&by_inode, &none), -ENOENT);
	assert_int_equal(locate(&by_id, &none), -ENOENT);
	by_inode.inode = install("/etc/passwd");
	assert_int_equal(locate(&by_inode, &none), -ENOEXEC);
}

static void a_file_that_is_cut_reads_as_changed(void **state)
{
	install("/bin/true");

	scoped(binary) struct binary *binary = safe_open_binary(OUR_ROOT, program);
	char byte;

	assert_true(binary_read(binary, 5000, &byte, 1));
	assert_int_equal(truncate(program, 100), 0);
	assert_false(binary_read(binary, 5000, &byte, 1));
	assert_null(binary_begin_elf(binary));
}

static void only_stored_files_within_the_root_are_opened(void **state)
{
	install("/bin/true");
	assert_int_equal(mkfifoat(folder_fd, "fifo", 0600), 0);
	assert_int_equal(symlinkat(program, folder_fd, "out"), 0);
	assert_int_equal(symlinkat("../../bin/true", folder_fd, "up"), 0);
	assert_int_equal(symlinkat("/program", folder_fd, "in"), 0);

	scoped(fd) int inside = safe_open(folder_fd, "/in", 0);

	assert_true(inside >= 0);
	assert_int_equal(safe_open(folder_fd, "/in", O_NOFOLLOW), -1);
	assert_int_equal(safe_open(folder_fd, "/fifo", 0), -1);
	assert_int_equal(safe_open(folder_fd, "/out", 0), -1);
	assert_int_equal(safe_open(folder_fd, "/up", 0), -1);
	assert_int_equal(safe_open(OUR_ROOT, "/dev/zero", 0), -1);
	assert_int_equal(safe_open(OUR_ROOT, "/proc/self/status", 0), -1);
}

static void *wait_for_ever(void *unused)
{
	pause();
	return NULL;
}

static void a_process_is_reached_after_its_first_thread_ends(void **state)
{
	pid_t child = fork();
	pthread_t thread;
	char link[48];
	uint32_t tid;

	if (!child) {
		pthread_create(&thread, NULL, wait_for_ever, NULL);
		syscall(SYS_exit, 0);
	}
	snprintf(link, sizeof(link), "/proc/%d/root", child);
	while (access(link, F_OK) == 0)
		usleep(1000);

	scoped(fd) int root = open_process_root(child, &tid);

	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	assert_true(root >= 0);
	assert_int_not_equal(tid, child);
}

static void the_vdso_of_an_ended_process_is_served(void **state)
{
	struct mapped_file file = { ENDED_PID, 0x7f0000000000, 0x7f0000002000, "[vdso]" };
	scoped(binary) struct binary *native = NULL;
	struct binary *none;

	assert_int_equal(locate(&file, &native), 0);
	assert_false(binary_is_32_bit(native));
#ifdef __x86_64__
	scoped(binary) struct binary *compat = NULL;

	assert_int_equal(
		locate(&(struct mapped_file){ ENDED_PID, 0xf7f00000, 0xf7f02000, "[vdso]" },
		       &compat),
		0);
	assert_int_equal(binary_machine(compat), EM_386);
#endif
	file.pid = 0;
	assert_int_equal(locate(&file, &none), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(another_file_at_the_path_is_refused),
		cmocka_unit_test(a_file_that_is_cut_reads_as_changed),
		cmocka_unit_test(only_stored_files_within_the_root_are_opened),
		cmocka_unit_test(a_process_is_reached_after_its_first_thread_ends),
		cmocka_unit_test(the_vdso_of_an_ended_process_is_served),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
