#include "unwind/codes.h"

#include "base/numbers.h"

#define CACHED_RULES 32768
#define TABLES_BUDGET_BYTES (24 * MIB)
#define LINGER_NS (2 * NS_PER_S)
#define EXPIRY_PERIOD_NS (250 * NS_PER_MS)

struct cached_rule {
	uint64_t key;
	struct frame_rule rule;
};

struct codes {
	struct processes *processes;
	struct locator *locator;
	bool is_live;
	VEC(struct code *) open;
	uint64_t serials;
	uint64_t lookups;
	uint64_t missed;
	uint64_t expired_ns;
	struct cached_rule rules[CACHED_RULES];
};

int codes_create(struct processes *processes, bool is_live, struct codes **out,
		 struct cb_error *err)
{
	scoped(free) struct codes *codes = calloc(1, sizeof(*codes));

	if (!codes)
		return error_no_memory(err);
	codes->processes = processes;
	codes->is_live = is_live;
	TRY(locator_create(&codes->locator, err));
	*out = move(codes);
	return 0;
}

static void close_code(struct code *code)
{
	tables_close(move(code->tables));
	binary_unref(move(code->binary));
}

void codes_destroy(struct codes *codes)
{
	if (!codes)
		return;
	vec_for_each(code, &codes->open)
		close_code(*code);
	intern_for_each(struct module, module, &codes->processes->modules)
		free(move(module->data));
	vec_deinit(&codes->open);
	locator_destroy(codes->locator);
	free(codes);
}

struct locator *codes_locator(const struct codes *codes)
{
	return codes->locator;
}

uint64_t codes_missed(const struct codes *codes)
{
	return codes->missed;
}

static struct code *code_of(struct module *module)
{
	if (module && !module->data)
		module->data = calloc(1, sizeof(struct code));
	return module ? module->data : NULL;
}

static int open_binary(struct codes *codes, struct event *event, struct binary **out)
{
	struct mmap_event *mmap = &event->mmap;
	struct build_id *build_id = &mmap->module.build_id;
	struct mapped_file file = {
		.pid = codes->is_live ? event->pid : 0,
		.start = mmap->start,
		.end = mmap->start + mmap->size,
		.path = mmap->module.path,
		.build_id = build_id->bytes,
		.build_id_size = build_id->size,
		.inode = mmap->module.inode,
	};
	struct cb_error ignored;
	size_t size;

	TRY(locator_open(codes->locator, &file, out, &ignored));

	const uint8_t *bytes = binary_build_id(*out, &size);

	if (!build_id->size && size && size <= BUILD_ID_MAX_BYTES) {
		build_id->size = size;
		memcpy(build_id->bytes, bytes, size);
		mmap->module.inode = 0;
	}
	return 0;
}

static bool adopt_binary(struct codes *codes, struct code *code, struct binary *binary,
			 bool has_build_id)
{
	if (code->binary && (has_build_id || code->binary == binary))
		return true;
	if (!code->binary && !vec_push(&codes->open, code))
		return false;
	close_code(code);
	code->binary = binary_ref(binary);
	/* Without a build id, nothing says that these are the contents that we saw before. */
	if (!code->serial || !has_build_id) {
		code->serial = ++codes->serials;
		memset(code->file_keys, 0, sizeof(code->file_keys));
	}
	return true;
}

static bool has_file(const struct module *module)
{
	return !module->is_anonymous &&
	       (module->id.path[0] != '[' || !strcmp(module->id.path, "[vdso]"));
}

int codes_open(struct codes *codes, struct event *event, struct cb_error *err)
{
	struct module_id *id = &event->mmap.module;
	struct module *module = processes_module(codes->processes, id);
	struct code *code = code_of(module);

	if (!code)
		return error_no_memory(err);
	if (event->pid == KERNEL_PID || !has_file(module))
		return 0;
	if (!code->binary || !id->build_id.size) {
		scoped(binary) struct binary *binary = NULL;
		int rc = open_binary(codes, event, &binary);

		if (rc < 0) {
			code->is_not_elf = rc == -ENOEXEC;
			codes->missed += !code->is_not_elf && !code->is_missed && !code->serial;
			code->is_missed = true;
			return 0;
		}
		code = code_of(processes_module(codes->processes, id));
		if (!code || !adopt_binary(codes, code, binary, id->build_id.size))
			return error_no_memory(err);
	}
	code->mapped_ns = event->time_ns;
	event->mmap.binary = code->binary;
	return 0;
}

void codes_expire(struct codes *codes, uint64_t now_ns)
{
	size_t kept = 0;

	if (now_ns - codes->expired_ns < EXPIRY_PERIOD_NS)
		return;
	codes->expired_ns = now_ns;
	map_for_each(slot, &codes->processes->by_pid) {
		struct process *process = slot->value;

		vec_for_each(mapping, &process->mappings)
			if (mapping->module->data)
				((struct code *)mapping->module->data)->mapped_ns = now_ns;
	}
	vec_for_each(code, &codes->open) {
		if ((*code)->mapped_ns + LINGER_NS < now_ns)
			close_code(*code);
		else
			codes->open.items[kept++] = *code;
	}
	codes->open.count = kept;
}

/* Closes the tables that were used longest ago until the rest fit the budget. */
static void trim_tables(struct codes *codes, const struct code *in_use)
{
	for (;;) {
		struct code *oldest = NULL;
		uint64_t bytes = 0;

		vec_for_each(at, &codes->open) {
			struct code *code = *at;

			if (!code->tables || code == in_use)
				continue;
			bytes += tables_bytes(code->tables);
			if (!oldest || code->used < oldest->used)
				oldest = code;
		}
		if (!oldest || bytes <= TABLES_BUDGET_BYTES)
			return;
		tables_close(move(oldest->tables));
	}
}

struct tables *codes_tables(struct codes *codes, struct code *code)
{
	bool is_new = !code->tables && code->binary;

	if (is_new)
		code->tables = tables_open(code->binary);
	code->used = ++codes->lookups;
	if (is_new || code->used % 4096 == 0)
		trim_tables(codes, code);
	return code->tables;
}

struct frame_rule codes_rule(struct codes *codes, struct code *code, const struct machine *machine,
			     uint64_t offset, bool is_exact)
{
	if (!code || !code->serial)
		return (struct frame_rule){ .kind = code && code->is_not_elf ? FRAME_UNDESCRIBED
									     : FRAME_STOP };

	uint64_t key = hash_add(hash_add(code->serial, (uintptr_t)machine), offset << 1 | is_exact);
	struct cached_rule *cached = &codes->rules[key % CACHED_RULES];

	if (cached->key == key)
		return cached->rule;

	struct tables *tables = codes_tables(codes, code);

	if (!tables)
		return (struct frame_rule){ .kind = FRAME_STOP };
	*cached = (struct cached_rule){ key, tables_rule(tables, machine, offset, is_exact) };
	return cached->rule;
}
