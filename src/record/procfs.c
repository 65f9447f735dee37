#include "record/procfs.h"

#include <inttypes.h>

#include "base/scoped.h"

/* Through the thread, because a process's own entries are empty once its first thread has ended. */
static FILE *open_entry(uint32_t tid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/%s", tid, name);
	return fopen(path, "re");
}

bool procfs_parse_mapping(char *line, struct mmap_event *out)
{
	char permissions[5] = "";
	int path_index = 0;
	uint64_t end;

	*out = (struct mmap_event){};
	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &out->start,
		   &end, permissions, &out->file_offset, &out->module.inode, &path_index) != 5)
		return false;
	out->size = end - out->start;
	out->module.path = line[path_index] ? line + path_index : "//anon";
	return permissions[2] == 'x' && end > out->start &&
	       strcmp(out->module.path, "[vsyscall]") != 0;
}

int procfs_read_mappings(uint32_t pid, uint32_t tid, uint64_t time_ns, const struct sink *sink,
			 struct cb_error *err)
{
	struct event event = { .kind = EVENT_MMAP, .pid = pid, .tid = pid, .time_ns = time_ns };
	scoped(file) FILE *maps = open_entry(tid, "maps");
	scoped(free) char *line = NULL;
	size_t capacity = 0;

	while (maps && getline(&line, &capacity, maps) > 0)
		if (procfs_parse_mapping(line, &event.mmap))
			TRY(sink_write(sink, &event, err));
	return 0;
}

size_t procfs_read_argv(uint32_t tid, char *argv, size_t capacity)
{
	scoped(file) FILE *cmdline = open_entry(tid, "cmdline");
	size_t size = cmdline ? fread(argv, 1, capacity - 1, cmdline) : 0;

	/* A program that sets its title pads it with NULs, or leaves none. */
	while (size && !argv[size - 1])
		size--;
	argv[size] = '\0';
	return size ? size + 1 : 0;
}

void procfs_read_comm(uint32_t tid, char *comm, size_t capacity)
{
	scoped(file) FILE *file = open_entry(tid, "comm");

	if (file && fgets(comm, capacity, file))
		comm[strcspn(comm, "\n")] = '\0';
}
