#include "model/processes.h"

#include <limits.h>
#include <stdio.h>

static void process_destroy(void *value)
{
	struct process *process = value;

	vec_deinit(&process->mappings);
	free(process);
}

void processes_deinit(struct processes *table)
{
	map_deinit(&table->by_pid, process_destroy);
	map_deinit(&table->by_tid, NULL);
	intern_deinit(&table->modules);
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The names that the kernel and perf give to memory without a file of its own. */
bool module_id_is_anonymous(const struct module_id *id)
{
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "/memfd:",
						"/SYSV",  "[anon",     "[heap]",	 "[stack" };

	for (size_t i = 0; i < sizeof(prefixes) / sizeof(*prefixes); i++)
		if (starts_with(id->path, prefixes[i]))
			return !id->build_id.size;
	return !*id->path;
}

struct module *processes_module(struct processes *table, const struct module_id *id)
{
	struct key {
		uint64_t inode;
		struct build_id build_id;
		char path[PATH_MAX];
	} key;
	size_t path_length = strnlen(id->path, sizeof(key.path));
	size_t id_size =
		id->build_id.size < BUILD_ID_MAX_BYTES ? id->build_id.size : BUILD_ID_MAX_BYTES;
	bool is_new;

	key.inode = id_size ? 0 : id->inode;
	key.build_id = (struct build_id){ .size = id_size };
	memcpy(key.build_id.bytes, id->build_id.bytes, id_size);
	memcpy(key.path, id->path, path_length);

	table->modules.value_size = sizeof(struct module);
	struct module *module =
		intern(&table->modules, &key, offsetof(struct key, path) + path_length, &is_new);

	if (module && is_new) {
		module->id.path = (const char *)intern_key(module) + offsetof(struct key, path);
		module->id.build_id = key.build_id;
		module->id.inode = key.inode;
		module->is_anonymous = module_id_is_anonymous(&module->id);
	}
	return module;
}

struct build_id_text format_build_id(const struct module *module)
{
	struct build_id_text id = {};

	for (size_t i = 0; module && i < module->id.build_id.size; i++)
		sprintf(id.text + 2 * i, "%02x", module->id.build_id.bytes[i]);
	return id;
}

/* The index of the first mapping that ends after `address`. */
static size_t first_ending_after(const struct process *process, uint64_t address)
{
	size_t low = 0;
	size_t high = process->mappings.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (process->mappings.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct mapping *process_mapping(const struct process *process, uint64_t address)
{
	if (!process)
		return NULL;

	size_t i = first_ending_after(process, address);

	if (i == process->mappings.count || process->mappings.items[i].start > address)
		return NULL;
	return &process->mappings.items[i];
}

/* Puts a mapping in place of those that it overlaps, and keeps what sticks out at either end. */
static bool insert_mapping(struct process *process, struct mapping new)
{
	if (!vec_reserve(&process->mappings, 2))
		return false;

	struct mapping *all = process->mappings.items;
	size_t first = first_ending_after(process, new.start);
	size_t after = first;
	struct mapping pieces[3];
	size_t count = 0;

	while (after < process->mappings.count && all[after].start < new.end)
		after++;
	if (first < after && all[first].start < new.start) {
		pieces[count] = all[first];
		pieces[count++].end = new.start;
	}
	pieces[count++] = new;
	if (first < after && all[after - 1].end > new.end) {
		pieces[count] = all[after - 1];
		pieces[count].file_offset += new.end - pieces[count].start;
		pieces[count++].start = new.end;
	}
	memmove(all + first + count, all + after, (process->mappings.count - after) * sizeof(*all));
	memcpy(all + first, pieces, count * sizeof(*all));
	process->mappings.count += count - (after - first);
	return true;
}

static void remove_thread(struct processes *table, uint32_t tid)
{
	struct process *process = map_remove(&table->by_tid, tid);

	if (process && --process->thread_count == 0)
		process_destroy(map_remove(&table->by_pid, process->pid));
}

static struct process *find_or_add(struct processes *table, uint32_t pid)
{
	struct process *process = processes_find(table, pid);

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	if (!process || !map_put(&table->by_pid, pid, process)) {
		free(process);
		return NULL;
	}
	process->pid = pid;
	process->generation = ++table->generations;
	return process;
}

static struct process *add_thread(struct processes *table, uint32_t pid, uint32_t tid)
{
	struct process *process = map_get(&table->by_tid, tid);

	if (process && process->pid == pid)
		return process;
	remove_thread(table, tid);
	process = find_or_add(table, pid);
	if (!process || !map_put(&table->by_tid, tid, process))
		return NULL;
	process->thread_count++;
	return process;
}

/* Leaves a process with no mappings and only its first thread. */
static void start_over(struct processes *table, struct process *process)
{
	process->mappings.count = 0;
	process->generation = ++table->generations;
	/* A removal moves entries, so a slot is looked at again, and the scan may wrap. */
	for (size_t i = 0; process->thread_count > 1;) {
		struct map_slot *slot = &table->by_tid.slots[i];

		if (slot->value == process && slot->key != process->pid) {
			map_remove(&table->by_tid, slot->key);
			process->thread_count--;
		} else {
			i = (i + 1) % table->by_tid.capacity;
		}
	}
}

static bool apply_fork(struct processes *table, const struct event *event)
{
	if (event->pid == event->fork.parent_pid)
		return add_thread(table, event->pid, event->tid);

	struct process *child = add_thread(table, event->pid, event->pid);

	if (!child)
		return false;
	start_over(table, child);

	const struct process *parent = processes_find(table, event->fork.parent_pid);

	child->marks = parent ? parent->marks : 0;
	return !parent ||
	       vec_append(&child->mappings, parent->mappings.items, parent->mappings.count);
}

static bool apply_comm(struct processes *table, const struct event *event)
{
	struct process *process =
		add_thread(table, event->pid, event->comm.is_exec ? event->pid : event->tid);

	if (process && event->comm.is_exec)
		start_over(table, process);
	return process;
}

static bool apply_mmap(struct processes *table, const struct event *event)
{
	const struct mmap_event *mmap = &event->mmap;
	struct process *process = find_or_add(table, event->pid);
	struct mapping mapping = { .start = mmap->start,
				   .file_offset = mmap->file_offset,
				   .module = processes_module(table, &mmap->module) };

	if (!process || !mapping.module)
		return false;
	if (__builtin_add_overflow(mmap->start, mmap->size, &mapping.end))
		mapping.end = UINT64_MAX;
	if (mapping.end == mapping.start)
		return true;
	mapping.module->is_kernel = event->pid == KERNEL_PID;
	process->generation = ++table->generations;
	return insert_mapping(process, mapping);
}

int processes_apply(struct processes *table, const struct event *event, struct cb_error *err)
{
	bool ok = true;

	if (event->kind == EVENT_FORK)
		ok = apply_fork(table, event);
	else if (event->kind == EVENT_COMM)
		ok = apply_comm(table, event);
	else if (event->kind == EVENT_MMAP)
		ok = apply_mmap(table, event);
	else if (event->kind == EVENT_THREAD_END)
		remove_thread(table, event->tid);
	return ok ? 0 : error_no_memory(err);
}

struct event mapping_event(const struct process *process, const struct mapping *mapping,
			   uint64_t time_ns)
{
	return (struct event){
		.kind = EVENT_MMAP,
		.pid = process->pid,
		.tid = process->pid,
		.time_ns = time_ns,
		.mmap = { .start = mapping->start,
			  .size = mapping->end - mapping->start,
			  .file_offset = mapping->file_offset,
			  .module = mapping->module->id },
	};
}

int process_replay_mappings(const struct process *process, uint64_t time_ns,
			    const struct sink *sink, struct cb_error *err)
{
	vec_for_each(mapping, &process->mappings) {
		struct event event = mapping_event(process, mapping, time_ns);

		TRY(sink_write(sink, &event, err));
	}
	return 0;
}
