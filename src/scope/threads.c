#include "scope/threads.h"

#include "base/numbers.h"
#include "base/scoped.h"
#include "base/text.h"

#define MAX_PID (4 * 1024 * 1024) /* the kernel's PID_MAX_LIMIT */
#define MAX_DESCRIBED 8
/* pidof and pgrep separate ids with spaces and newlines. */
#define SEPARATORS ", \t\r\n"

struct task {
	uint32_t pid;
	uint32_t tid;
	uint32_t parent_pid;
	bool is_zombie;
	char name[80];
};

static bool read_task(uint32_t tid, struct task *task)
{
	char line[256];

	snprintf(line, sizeof(line), "/proc/%u/status", tid);

	scoped(file) FILE *status = fopen(line, "re");

	*task = (struct task){ .tid = tid };
	while (status && fgets(line, sizeof(line), status)) {
		task->is_zombie |= starts_with(line, "State:\tZ");
		sscanf(line, "Name:\t%79[^\n]", task->name);
		if (starts_with(line, "Tgid:"))
			task->pid = strtoul(line + strlen("Tgid:"), NULL, 10);
		if (starts_with(line, "PPid:")) {
			task->parent_pid = strtoul(line + strlen("PPid:"), NULL, 10);
			break;
		}
	}
	return task->pid != 0;
}

static int find_task(const char *word, bool is_process, struct task *task, struct cb_error *err)
{
	const char *noun = is_process ? "process" : "thread";

	if (word[strspn(word, "0123456789")])
		return error_set(err, -EINVAL, "\"%s\" is not a %s id", word, noun);

	unsigned long id = strtoul(word, NULL, 10);

	if (id > MAX_PID || !read_task(id, task))
		return error_set(err, -ESRCH, "no %s has the id %s", noun, word);
	if (task->pid == (uint32_t)getpid())
		return error_set(err, -EINVAL, "%s is callboard itself", word);
	if (is_process && task->pid != task->tid)
		return error_set(err, -EINVAL, "%u is a thread of process %u: use -p %u or -t %u",
				 task->tid, task->pid, task->pid, task->tid);
	return 0;
}

static bool is_listed(const scope_threads *threads, struct scope_thread thread)
{
	vec_for_each(listed, threads)
		if (listed->pid == thread.pid && listed->tid == thread.tid)
			return true;
	return false;
}

int threads_resolve(const struct scope_request *request, scope_threads *threads, char **text,
		    struct cb_error *err)
{
	bool is_process = request->kind == SCOPE_PROCESSES;
	scoped(free) char *words = strdup(request->value);
	size_t size;
	scoped(file) FILE *description = open_memstream(text, &size);

	if (!words || !description)
		return error_no_memory(err);
	for (char *rest = words, *word; (word = strsep(&rest, SEPARATORS));) {
		struct task task;

		if (!*word)
			continue;
		TRY(find_task(word, is_process, &task, err));

		struct scope_thread thread = { task.pid, is_process ? 0 : task.tid };

		if (is_listed(threads, thread))
			continue;
		if (threads->count < MAX_DESCRIBED)
			fprintf(description, "%s%s (%s %u)", threads->count ? ", " : "", task.name,
				is_process ? "pid" : "tid", task.tid);
		if (!vec_push(threads, thread))
			return error_no_memory(err);
	}
	if (!threads->count)
		return error_set(err, -EINVAL, "%s was given no id", is_process ? "-p" : "-t");
	if (threads->count > MAX_DESCRIBED)
		fprintf(description, " and %zu more", threads->count - MAX_DESCRIBED);
	if (request->with_children)
		fputs(" with children", description);
	return 0;
}

size_t threads_count_children(const struct scope_request *request)
{
	scoped(vec) scope_threads listed = {};
	scoped(free) char *description = NULL;
	scoped(dir) DIR *processes = opendir("/proc");
	struct cb_error ignored;
	size_t count = 0;

	if (!processes || threads_resolve(request, &listed, &description, &ignored) < 0)
		return 0;
	for (const struct dirent *entry; (entry = readdir(processes));) {
		uint32_t pid = strtoul(entry->d_name, NULL, 10);
		struct task task;

		count += pid && pid != (uint32_t)getpid() && read_task(pid, &task) &&
			 !task.is_zombie &&
			 is_listed(&listed, (struct scope_thread){ task.parent_pid }) &&
			 !is_listed(&listed, (struct scope_thread){ pid });
	}
	return count;
}
