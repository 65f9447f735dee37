#include "runtimes/runtimes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "base/numbers.h"
#include "base/text.h"
#include "binary/safe_open.h"
#include "model/source_frames.h"
#include "runtimes/runtime.h"
#include "unwind/walk.h"

#define MAX_CODE_BYTES (32 * MIB) /* of all processes; beyond it, they are sent anew */
#define MAX_THREAD_NAME_BYTES 128
#define MAX_PLAIN_FILES 65536

static const struct runtime *const all_runtimes[] = { &python_runtime, &hotspot_runtime,
						      &v8_runtime };

struct runtimes {
	struct runtimes_kernel kernel;
	struct sink stream;
	struct map processes;	 /* struct runtime_process by pid */
	struct map program_keys; /* by pid, for programs that always hold their runtime */
	struct map plain_files;	 /* a set of those that hold no runtime */
	struct source_frames *source_frames[LANGUAGES];
	uint64_t code_bytes;
	struct crossing crossing;      /* its frames also serve a sleeper */
	struct runtime_process *guide; /* of the stack that is being finished */
	char thread_name[MAX_THREAD_NAME_BYTES];
	union {
		struct stack_record record;
		uint8_t room[sizeof(struct stack_record) + MAX_USER_FRAMES * sizeof(uint64_t)];
	} merged;
};

int runtimes_create(struct runtimes_kernel kernel, struct sink stream, struct runtimes **out,
		    struct cb_error *err)
{
	if (!(*out = calloc(1, sizeof(**out))))
		return error_no_memory(err);
	(*out)->kernel = kernel;
	(*out)->stream = stream;
	return 0;
}

static void forget_codes(struct runtime_process *process)
{
	process->runtimes->code_bytes -= process->code_bytes;
	process->code_bytes = 0;
	map_deinit(&process->codes, free);
}

static void process_destroy(void *value)
{
	struct runtime_process *process = value;

	if (process->runtime->detach)
		process->runtime->detach(process);
	forget_codes(process);
	cleanup_fd(&process->memory_fd);
	free(process->lines);
	free(process);
}

void runtimes_destroy(struct runtimes *runtimes)
{
	if (!runtimes)
		return;
	map_deinit(&runtimes->processes, process_destroy);
	map_deinit(&runtimes->program_keys, free);
	map_deinit(&runtimes->plain_files, NULL);
	for (size_t i = 0; i < LANGUAGES; i++)
		source_frames_unref(runtimes->source_frames[i]);
	free(runtimes);
}

/* ---- Processes ---- */

void process_publish_layout(const struct runtime_process *process)
{
	const struct runtimes_kernel *kernel = &process->runtimes->kernel;

	if (process->is_ready)
		kernel->set_layout(kernel->context, process->pid, &process->layout);
}

void runtimes_forget(struct runtimes *runtimes, uint32_t pid)
{
	struct runtime_process *process = map_remove(&runtimes->processes, pid);
	scoped(free) uint32_t *key = map_remove(&runtimes->program_keys, pid);

	if (process || key)
		runtimes->kernel.set_layout(runtimes->kernel.context, pid, NULL);
	if (process)
		process_destroy(process);
}

/* Lets the next run of a process's program start with its layout. */
static void publish_for_program(struct runtimes *runtimes, uint32_t pid)
{
	const struct runtime_process *process = map_get(&runtimes->processes, pid);
	const uint32_t *key = map_get(&runtimes->program_keys, pid);

	if (key && process && process->is_ready && process->runtime->program_prefix)
		runtimes->kernel.set_layout(runtimes->kernel.context, *key, &process->layout);
}

int runtimes_take_exec(struct runtimes *runtimes, const struct task_record *exec,
		       struct cb_error *err)
{
	uint32_t pid = exec->header.pid;
	bool is_listed = map_get(&runtimes->processes, pid);

	for (size_t i = 0; i < ARRAY_SIZE(all_runtimes); i++) {
		const char *prefix = all_runtimes[i]->program_prefix;

		is_listed |= prefix && starts_with(exec->comm, prefix);
	}
	if (!is_listed)
		return 0;

	uint32_t *key = map_get_or_add(&runtimes->program_keys, pid, sizeof(*key));

	if (!key)
		return error_no_memory(err);
	*key = exec->program_key;
	publish_for_program(runtimes, pid);
	return 0;
}

static struct runtime_process *add_process(struct runtimes *runtimes, uint32_t pid,
					   const struct runtime *runtime)
{
	struct source_frames **frames = &runtimes->source_frames[runtime->language];

	if (!*frames && !(*frames = source_frames_create(runtime->language)))
		return NULL;

	struct runtime_process *process =
		map_add_zeroed(&runtimes->processes, pid, sizeof(*process));

	if (process)
		*process = (struct runtime_process){ .runtimes = runtimes,
						     .runtime = runtime,
						     .pid = pid,
						     .layout.kind = runtime->kind,
						     .memory_fd = -1 };
	return process;
}

static int take_fork(struct runtimes *runtimes, const struct event *event, struct cb_error *err)
{
	const struct runtime_process *parent =
		map_get(&runtimes->processes, event->fork.parent_pid);

	if (!parent || event->pid == parent->pid)
		return 0;
	runtimes_forget(runtimes, event->pid);

	struct runtime_process *child = add_process(runtimes, event->pid, parent->runtime);

	if (!child)
		return error_no_memory(err);
	child->parent_pid = parent->parent_pid ?: parent->pid;
	child->layout = parent->layout;
	child->is_ready = parent->is_ready;
	process_publish_layout(child);
	return 0;
}

static const struct runtime *runtime_in(const struct exports *exports)
{
	for (size_t i = 0; i < ARRAY_SIZE(all_runtimes); i++)
		if (exports_find(exports, all_runtimes[i]->marker, NULL))
			return all_runtimes[i];
	return NULL;
}

bool runtime_can_appear(const char *program_path)
{
	static const char *const ways[] = {
		"*exec[lv]*",
		"*posix_spawn*",
		"*system",
		"*popen",
		"*dl?(m)open",
		"*syscall",
		"*wordexp",
		"!(ld-linux*|lib@(c|m|dl|rt|pthread|gcc_s|stdc++)).so*", /* a library that may */
	};
	scoped(binary) struct binary *binary = safe_open_binary(OUR_ROOT, program_path);
	scoped(exports) struct exports exports = {};

	if (binary)
		exports_init(&exports, binary);
	/* Nothing shows what a script, a static program or one in Go can do. */
	if (!exports_mention(&exports, "*__libc_start_main") || runtime_in(&exports) ||
	    sections_find(&exports.sections, ".go.buildinfo"))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		if (exports_mention(&exports, ways[i]))
			return true;
	return false;
}

static uint64_t file_key(const struct module_id *id)
{
	return hash_add(hash_add(hash_bytes(id->path, strlen(id->path)), id->inode),
			hash_bytes(id->build_id.bytes, id->build_id.size));
}

/* What to add to the file's addresses. Its segments need not start on a page, as mappings do. */
static bool find_bias(const struct exports *exports, const struct mmap_event *mmap, uint64_t *bias)
{
	const Elf64_Shdr *text = sections_find(&exports->sections, ".text");

	if (!text || text->sh_offset - mmap->file_offset >= mmap->size)
		return false;
	*bias = mmap->start + (text->sh_offset - mmap->file_offset) - text->sh_addr;
	return true;
}

/* A process that holds two runtimes shows the frames of the one that it mapped first. */
static int take_mapping(struct runtimes *runtimes, const struct event *event, struct cb_error *err)
{
	const struct mmap_event *mmap = &event->mmap;
	uint64_t key = file_key(&mmap->module);
	scoped(exports) struct exports exports = {};
	uint64_t bias;

	if (!mmap->binary || map_get(&runtimes->processes, event->pid) ||
	    map_get(&runtimes->plain_files, key))
		return 0;
	exports_init(&exports, mmap->binary);

	const struct runtime *runtime = runtime_in(&exports);

	if (!runtime) {
		if (runtimes->plain_files.count == MAX_PLAIN_FILES)
			map_deinit(&runtimes->plain_files, NULL);
		return map_put(&runtimes->plain_files, key, runtimes) ? 0 : error_no_memory(err);
	}
	if (!find_bias(&exports, mmap, &bias))
		return 0;

	struct runtime_process *process = add_process(runtimes, event->pid, runtime);

	if (!process)
		return error_no_memory(err);
	if (runtime->attach(process, &exports, bias))
		process_publish_layout(process);
	else
		runtimes_forget(runtimes, event->pid);
	publish_for_program(runtimes, event->pid);
	return 0;
}

int runtimes_take_event(struct runtimes *runtimes, const struct event *event, struct cb_error *err)
{
	if (event->kind == EVENT_FORK)
		return take_fork(runtimes, event, err);
	return event->kind == EVENT_MMAP ? take_mapping(runtimes, event, err) : 0;
}

const char *runtimes_thread_name(struct runtimes *runtimes, uint32_t pid, uint32_t tid,
				 const char *comm)
{
	struct runtime_process *process = map_get(&runtimes->processes, pid);
	char *name = runtimes->thread_name;

	if (!process || !process->runtime->name_thread ||
	    !process->runtime->name_thread(process, tid, comm, name, MAX_THREAD_NAME_BYTES))
		return comm;
	return name;
}

/* ---- Code records ---- */

const struct runtime_code *process_keep_code(struct runtime_process *process, uint64_t code_id,
					     const void *data, size_t bytes)
{
	struct runtimes *runtimes = process->runtimes;
	struct runtime_code *code = malloc(sizeof(*code) + bytes);

	if (runtimes->code_bytes > MAX_CODE_BYTES)
		map_for_each(slot, &runtimes->processes)
			forget_codes(slot->value);
	free(map_remove(&process->codes, code_id));
	if (!code || !map_put(&process->codes, code_id, code)) {
		free(code);
		return NULL;
	}
	code->bytes = bytes;
	memcpy(code->data, data, bytes);
	process->code_bytes += sizeof(*code) + bytes;
	runtimes->code_bytes += sizeof(*code) + bytes;
	return code;
}

const struct runtime_code *process_code(struct runtime_process *process, uint64_t code_id)
{
	const struct runtimes_kernel *kernel = &process->runtimes->kernel;
	const struct runtime_code *code = map_get(&process->codes, code_id);

	if (!code)
		kernel->forget_sent(kernel->context, code_id);
	return code;
}

int runtimes_take_code(struct runtimes *runtimes, const struct code_record *record, uint32_t size,
		       struct cb_error *err)
{
	struct runtime_process *process = map_get(&runtimes->processes, record->header.pid);

	if (process && !process_keep_code(process, record->id, record->data,
					  size - offsetof(struct code_record, data)))
		return error_no_memory(err);
	return 0;
}

/* ---- Stacks ---- */

static void add_address(struct merged_stack *stack, uint64_t address)
{
	if (address && stack->count < MAX_USER_FRAMES)
		stack->frames[stack->count++] = address;
	else
		stack->is_cut = true;
}

void merged_add_native(struct merged_stack *stack, uint64_t address)
{
	/* Only the first address of a chain can be exact. Any other is named by the one before it.
	 */
	add_address(stack, address + (stack->awaits_exact_leaf && stack->count));
	stack->awaits_exact_leaf = false;
}

void merged_add_source(struct merged_stack *stack, const struct source_location *location)
{
	add_address(stack, source_frames_add(stack->source_frames, location));
	stack->has_source = true;
	stack->ends_in_unknown = false;
}

void merged_add_unknown(struct merged_stack *stack)
{
	if (!stack->ends_in_unknown)
		merged_add_source(stack, &(struct source_location){ "<unknown>", "", 0 });
	stack->is_cut = stack->lacks_names = stack->ends_in_unknown = true;
}

/* A forked child's generated code is its parent's, which is known already and lives longer. */
static struct runtime_process *owner_of_code(struct runtime_process *process)
{
	struct runtime_process *parent =
		map_get(&process->runtimes->processes, process->parent_pid);

	return process->runtime->cross && parent && parent->runtime == process->runtime ? parent
											: process;
}

static bool find_guided_rule(void *context, const struct walk *walk, const struct mapping *mapping,
			     struct snapshot *frame, bool is_exact, struct frame_rule *rule)
{
	struct runtimes *runtimes = context;
	struct crossing *crossing = &runtimes->crossing;

	crossing->frame = frame;
	crossing->mapping = mapping;
	crossing->is_exact = is_exact;
	crossing->native = walk->frames;
	crossing->native_count = walk->frame_count;

	enum frame_answer answer = runtimes->guide->runtime->cross(runtimes->guide, crossing);

	*rule = answer == ANSWER_FRAME_POINTER ? frame_pointer_rule(machine_for(frame->abi))
					       : (struct frame_rule){ .kind = FRAME_STOP };
	return answer != ANSWER_NATIVE;
}

struct walk_guide runtimes_guide(struct runtimes *runtimes, const struct stack_record *stack,
				 const struct runtime_frame *frames)
{
	struct runtime_process *process = map_get(&runtimes->processes, stack->header.pid);
	struct crossing *crossing = &runtimes->crossing;

	runtimes->guide = process && process->runtime->cross ? owner_of_code(process) : NULL;
	if (!runtimes->guide)
		return (struct walk_guide){ process ? process->runtime->find_rule : NULL, process };
	process_share_reads(runtimes->guide, stack->header.time_ns);
	crossing->frame_count =
		stack->is_of_sleeper ? 0 : min_u64(stack->runtime_frame_count, MAX_RUNTIME_FRAMES);
	memcpy(crossing->frames, frames, crossing->frame_count * sizeof(*frames));
	return (struct walk_guide){ find_guided_rule, runtimes };
}

/* Whether the thread is still in the sleep that began with its `switches`th voluntary switch. */
static bool still_sleeps(uint32_t tid, uint64_t switches)
{
	char path[32], line[128], wanted[64];
	bool is_asleep = false;

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/status", tid);
	snprintf(wanted, sizeof(wanted), "voluntary_ctxt_switches:\t%" PRIu64 "\n", switches);

	scoped(file) FILE *status = fopen(path, "re");

	while (status && fgets(line, sizeof(line), status)) {
		if (starts_with(line, "State:\t"))
			is_asleep = line[7] != 'R';
		if (strcmp(line, wanted) == 0)
			return is_asleep;
	}
	return false;
}

static void read_sleeper(struct runtime_process *process, struct unmerged_stack *stack)
{
	struct runtime_frame sleeper = stack->frames[0];
	struct runtime_frame *frames = process->runtimes->crossing.frames;

	stack->frames = frames;
	stack->frame_count = process->is_ready && process->runtime->read_sleeper
				     ? process->runtime->read_sleeper(process, sleeper.code, frames)
				     : 0;
	if (stack->frame_count && !still_sleeps(stack->tid, sleeper.extra))
		stack->frame_count = 0;
}

static int announce_module(struct runtime_process *process, struct source_frames *frames,
			   uint64_t time_ns, struct cb_error *err)
{
	struct event event = { .kind = EVENT_MMAP,
			       .pid = process->pid,
			       .tid = process->pid,
			       .time_ns = time_ns,
			       .mmap = source_frames_mapping(frames) };

	process->has_module = true;
	return sink_write(&process->runtimes->stream, &event, err);
}

int runtimes_merge(struct runtimes *runtimes, const struct process *mappings,
		   const struct stack_record **stack, const struct runtime_frame *frames,
		   uint64_t time_ns, struct cb_error *err)
{
	const struct stack_record *native = *stack;
	struct runtime_process *process = map_get(&runtimes->processes, native->header.pid);
	struct stack_record *record = &runtimes->merged.record;

	if (!process || native->result == WALKED_NOTHING)
		return 0;

	struct unmerged_stack in = { .tid = native->header.tid,
				     .mappings = mappings,
				     .native = (const uint64_t *)native->frames,
				     .native_count = native->frame_count,
				     .leaf_is_exact = native->leaf_is_exact,
				     .is_whole = native->result == WALKED_WHOLE,
				     .frames = frames,
				     .frame_count = native->runtime_frame_count };
	struct merged_stack out = {
		.source_frames = runtimes->source_frames[process->runtime->language],
		.frames = (uint64_t *)record->frames,
		.awaits_exact_leaf = native->leaf_is_exact,
	};

	if (runtimes->guide) {
		process_share_reads(move(runtimes->guide), 0);
		in.frames = runtimes->crossing.frames;
		in.frame_count = runtimes->crossing.frame_count;
	} else if (native->is_of_sleeper) {
		read_sleeper(process, &in);
	}
	process->runtime->merge(owner_of_code(process), &in, &out);
	*record = *native;
	record->frame_count = out.count;
	if (out.is_cut && in.is_whole)
		record->result = WALKED_PART;
	/* So that a later call gets another try. */
	if (out.lacks_names && native->id & ID_IS_HASH)
		runtimes->kernel.forget_sent(runtimes->kernel.context, native->id);
	*stack = record;
	if (out.has_source && !process->has_module)
		return announce_module(process, out.source_frames, time_ns, err);
	return 0;
}
