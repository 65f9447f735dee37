/* Watches its own mappings as perf does, and prints how the kernel flagged a new one's record. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.mmap = 1,
					.mmap2 = 1 };
	size_t page = getpagesize();
	int event = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	char *buffer = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
	void *code = mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE,
			  open("/proc/self/exe", O_RDONLY), 0);

	if (buffer == MAP_FAILED || code == MAP_FAILED)
		return 1;

	const struct perf_event_header *record = (void *)(buffer + page);

	puts(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID ? "build id" : "inode");
	return record->type != PERF_RECORD_MMAP2;
}
