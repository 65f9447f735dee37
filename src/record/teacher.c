#include "record/teacher.h"

#include "base/numbers.h"

_Static_assert(WALK_MAX_FRAMES == MAX_USER_FRAMES, "one limit on a stack's depth");

#define MAX_CFA_OFFSET ((1 << 28) - 1)

static const uint8_t switch_kinds[] = {
	[SWITCH_TO_SLOT] = WALK_SWITCH_TO_SLOT,
	[SWITCH_TO_FP] = WALK_SWITCH_TO_FP,
	[SWITCH_TO_GOROUTINE] = WALK_SWITCH_TO_GOROUTINE,
	[SWITCH_TO_SYSTEM] = WALK_SWITCH_TO_SYSTEM,
	[SWITCH_TO_GROWER] = WALK_SWITCH_TO_GROWER,
	[SWITCH_NEVER] = WALK_SWITCH_NEVER,
};

static union walk_rule to_walk_rule(const struct machine *machine, const struct frame_rule *rule)
{
	bool from_sp = rule->cfa_register == machine->sp;
	uint32_t slot = rule->slot_offset;

	if (rule->kind == FRAME_END)
		return (union walk_rule){ .kind = WALK_END };
	if (rule->kind == FRAME_STOP)
		return (union walk_rule){ .kind = WALK_STOP };
	if (rule->kind == FRAME_SIGNAL)
		return (union walk_rule){ .kind = WALK_SIGNAL };
	if (rule->kind != FRAME_PLAIN || rule->is_signal ||
	    (!from_sp && rule->cfa_register != machine->preserved[0]) || rule->cfa_offset < 0 ||
	    rule->cfa_offset > MAX_CFA_OFFSET ||
	    (rule->stack_switch &&
	     (rule->cfa_offset >> SWITCH_CFA_BITS || slot > MAX_CFA_OFFSET >> SWITCH_CFA_BITS)))
		return (union walk_rule){ .kind = WALK_ASK };
	return (union walk_rule){ .kind = rule->stack_switch ? switch_kinds[rule->stack_switch]
					  : from_sp	     ? WALK_FROM_SP
							     : WALK_FROM_FP,
				  .cfa_offset = slot << SWITCH_CFA_BITS | rule->cfa_offset,
				  .return_offset = rule->return_offset,
				  .fp_offset = rule->saved_at[0] };
}

/* A set is kept newest first, so that the rule that was taught longest ago makes room. */
static void store_rule(struct shared *shared, uint64_t key, bool is_exact, union walk_rule rule)
{
	struct rule_slot *set = shared->rules[rule_set(key, is_exact)];
	size_t way = 0;

	while (way < RULE_WAYS - 1 && (set[way].check ^ set[way].rule) != key)
		way++;
	if (set[way].check == (key ^ rule.bits) && set[way].rule == rule.bits)
		return;
	for (; way > 0; way--)
		set[way] = set[way - 1];
	set[0] = (struct rule_slot){ key ^ rule.bits, rule.bits };
}

static void teach(void *context, const struct unwind_file *file, const struct machine *machine,
		  uint64_t offset, bool is_exact, const struct frame_rule *rule)
{
	union walk_rule taught = to_walk_rule(machine, rule);

	/* A file that we could not reach is no dead end: a later process may lead us to it. */
	if (taught.kind == WALK_STOP && !file->cached.binary && file->cached.error != -ENOEXEC)
		taught.kind = WALK_ASK;
	for (size_t i = 0; i < MAX_FILE_KEYS && file->file_keys[i].key; i++)
		store_rule(
			context,
			rule_key(file->file_keys[i].key, offset + file->file_keys[i].offset_bias),
			is_exact, taught);
}

/* Each miss says what the kernel calls the file that it happened in. */
static void learn_file_key(struct unwinder *unwinder, const struct process *process,
			   const struct stack_copy *copy)
{
	uint64_t address = copy->pc - !copy->is_exact;
	const struct mapping *mapping = copy->file_key ? process_mapping(process, address) : NULL;
	struct unwind_file *file = unwinder_file(unwinder, process, mapping);
	uint64_t bias = mapping ? copy->file_offset - mapping_offset(mapping, address) : 0;

	if (!file || (bias && copy->file_key >> 62 != KEY_OF_COPY >> 62))
		return;
	for (size_t i = 0; i < MAX_FILE_KEYS; i++)
		if (file->file_keys[i].key == copy->file_key)
			return;
	memmove(file->file_keys + 1, file->file_keys,
		sizeof(file->file_keys) - sizeof(*file->file_keys));
	file->file_keys[0] = (struct file_key){ copy->file_key, bias };
}

/* For each DWARF register in turn, its word in struct pt_regs. */
#if defined(__x86_64__)
#define PC_WORD 16
static const uint8_t native_words[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 };
static const uint8_t compat_words[] = { 10, 11, 12, 5, 19, 4, 13, 14 };
#else
#define PC_WORD 32
static const uint8_t native_words[] = { 0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10,
					11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					22, 23, 24, 25, 26, 27, 28, 29, 30, 31 };
static const uint8_t compat_words[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14 };
#endif

static void set_leaf_registers(struct snapshot *snapshot, const struct stack_copy *copy)
{
	const uint8_t *words = copy->is_32_bit ? compat_words : native_words;
	size_t count = copy->is_32_bit ? ARRAY_SIZE(compat_words) : ARRAY_SIZE(native_words);
	uint64_t mask = copy->is_32_bit ? UINT32_MAX : UINT64_MAX;

	snapshot->pc = copy->leaf_registers[PC_WORD] & mask;
	for (size_t number = 0; number < count; number++)
		frame_set(snapshot, number, copy->leaf_registers[words[number]] & mask);
}

/* What we keep for one of the kernel's scratch areas. */
struct shadow {
	uint8_t bytes[STACK_COPY_BYTES]; /* see struct stack_copy */
	struct stack_part *parts;	 /* that have come ahead of their miss */
	uint64_t part_count;
};

static void drop_parts(struct shadow *shadow)
{
	while (shadow->parts) {
		scoped(free) struct stack_part *part = shadow->parts;

		shadow->parts = part->next;
	}
	shadow->part_count = 0;
}

void teacher_deinit(struct teacher *teacher)
{
	map_for_each(slot, &teacher->shadows)
		drop_parts(slot->value);
	map_deinit(&teacher->shadows, free);
}

/* Puts a copy together in `stack`, from its pieces and the shadow. NULL when out of memory. */
static struct shadow *assemble_stack(struct teacher *teacher, const struct stack_copy *copy,
				     uint8_t *stack)
{
	struct shadow *shadow = map_get_or_add(&teacher->shadows, copy->shadow, sizeof(*shadow));
	size_t sent = 0;

	if (!shadow)
		return NULL;
	/* The miss that these were meant for found no room in the ring. */
	if (copy->copies_before != shadow->part_count)
		drop_parts(shadow);
	for (size_t i = 0; i < copy->piece_count; i++) {
		uint8_t *piece =
			shadow->bytes + (copy->address + i * PIECE_BYTES) % STACK_COPY_BYTES;

		if (copy->sent_pieces[i / 64] >> i % 64 & 1)
			memcpy(piece, copy->pieces[sent++], PIECE_BYTES);
		memcpy(stack + i * PIECE_BYTES, piece, PIECE_BYTES);
	}
	return shadow;
}

int teacher_keep_memory(struct teacher *teacher, const struct stack_record *record,
			struct cb_error *err)
{
	const struct stack_copy *copy = (const void *)&record->frames[record->frame_count];
	size_t size = copy->piece_count * PIECE_BYTES;
	scoped(free) struct stack_part *part = malloc(sizeof(*part) + size);
	struct shadow *shadow = part ? assemble_stack(teacher, copy, part->bytes) : NULL;

	if (!shadow)
		return error_no_memory(err);
	*part = (struct stack_part){ shadow->parts, copy->address, size };
	shadow->parts = move(part);
	shadow->part_count++;
	return 0;
}

int teacher_finish(struct teacher *teacher, const struct process *process, struct walk_guide guide,
		   const struct stack_record *miss, union finished_stack *out, struct cb_error *err)
{
	const struct stack_copy *copy = (const void *)&miss->frames[miss->frame_count];
	struct walk walk = { .unwinder = teacher->unwinder,
			     .process = process,
			     .used = teach,
			     .context = teacher->shared,
			     .guide = guide,
			     .frames = (uint64_t *)out->record.frames };
	struct snapshot snapshot = {
		.abi = copy->is_32_bit ? abi_compat(ABI_NATIVE) : ABI_NATIVE,
		.stack_address = copy->address,
		.stack = teacher->stack,
		.stack_bytes = copy->piece_count * PIECE_BYTES,
	};

	struct shadow *shadow = assemble_stack(teacher, copy, teacher->stack);

	if (!shadow)
		return error_no_memory(err);
	snapshot.more = shadow->parts;
	walk.go = (struct go_position){ copy->go.sp, copy->go.pc, copy->go.link, copy->go.system_sp,
					copy->go.is_in_scheduler };
	learn_file_key(teacher->unwinder, process, copy);
	if (copy->starts_at_leaf) {
		set_leaf_registers(&snapshot, copy);
	} else {
		const struct machine *machine = machine_for(snapshot.abi);

		snapshot.pc = copy->pc;
		frame_set(&snapshot, machine->sp, copy->sp);
		frame_set(&snapshot, machine->preserved[0], copy->fp);
		if (machine->has_link_register && copy->link)
			frame_set(&snapshot, machine->return_column, copy->link);
		walk.frame_count = miss->frame_count;
		memcpy(walk.frames, miss->frames, miss->frame_count * sizeof(*walk.frames));
	}

	enum stack_state state = walk_snapshot(
		&walk, &snapshot, copy->starts_at_leaf ? miss->leaf_is_exact : copy->is_exact);

	drop_parts(shadow);
	out->record = *miss;
	out->record.frame_count = walk.frame_count;
	out->record.result = state == STACK_COMPLETE ? WALKED_WHOLE : WALKED_PART;
	return 0;
}
