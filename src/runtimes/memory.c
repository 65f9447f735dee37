/* Reads a traced process's memory. */
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "runtimes/runtime.h"

#define LINE_BYTES 256
#define LINES 512

struct memory_line {
	uint64_t address;
	uint64_t read_ns;
	bool is_readable;
	uint8_t bytes[LINE_BYTES];
};

void process_share_reads(struct runtime_process *process, uint64_t since_ns)
{
	if (since_ns && !process->lines)
		process->lines = calloc(LINES, sizeof(*process->lines));
	process->shares_since_ns = process->lines ? since_ns : 0;
}

/* The descriptor goes on naming the address space that it was opened for, whoever gets the pid. */
size_t process_read_some(struct runtime_process *process, uint64_t address, void *bytes,
			 size_t size)
{
	char path[32];

	if (process->memory_fd < 0) {
		snprintf(path, sizeof(path), "/proc/%" PRIu32 "/mem", process->pid);
		process->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
	}

	ssize_t got = address && address <= INT64_MAX
			      ? pread(process->memory_fd, bytes, size, address)
			      : 0;

	return got > 0 ? got : 0;
}

bool process_read(struct runtime_process *process, uint64_t address, void *bytes, size_t size)
{
	uint64_t start = address & -LINE_BYTES;

	if (!process->shares_since_ns || size > start + LINE_BYTES - address)
		return process_read_some(process, address, bytes, size) == size;

	struct memory_line *line = &process->lines[mix(start, 0) % LINES];

	if (line->address != start || line->read_ns < process->shares_since_ns) {
		line->address = start;
		line->read_ns = monotonic_ns();
		line->is_readable =
			process_read_some(process, start, line->bytes, LINE_BYTES) == LINE_BYTES;
	}
	if (line->is_readable)
		memcpy(bytes, line->bytes + (address - start), size);
	return line->is_readable;
}

bool process_string(struct runtime_process *process, uint64_t address, char *text, size_t size)
{
	size_t got = process_read_some(process, address, text, size - 1);

	text[got] = '\0';
	return got;
}
