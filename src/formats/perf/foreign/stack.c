#include "formats/perf/foreign/stack.h"

#include "base/numbers.h"

/* A node has the low bits of an address, its parent's slot, and whether it is the kernel's. */
#define NODE_ADDRESS_BITS 40
#define SLOT_BITS 23
#define SLOT_MASK ((1U << SLOT_BITS) - 1)

static uint64_t node_key(uint32_t pid, uint32_t slot)
{
	return (uint64_t)pid << 32 | slot;
}

int hiperf_stacks_read(struct hiperf_stacks *stacks, const struct perf_metadata *metadata,
		       struct cb_error *err)
{
	struct cursor in = metadata_feature(metadata, FEATURE_HIPERF_STACKS);

	for (uint32_t tables = cursor_u32(&in); tables && !in.missing_bytes; tables--) {
		uint32_t pid = cursor_u32(&in);

		cursor_u32(&in); /* the size of the table that hiperf used */
		for (uint32_t nodes = cursor_u32(&in); nodes && !in.missing_bytes; nodes--) {
			uint32_t slot = cursor_u32(&in);
			const void *node = cursor_take(&in, sizeof(uint64_t));

			if (node && !map_put(&stacks->nodes, node_key(pid, slot), (void *)node))
				return error_no_memory(err);
		}
	}
	return 0;
}

void hiperf_stacks_deinit(struct hiperf_stacks *stacks)
{
	map_deinit(&stacks->nodes, NULL);
}

static size_t expand_stack_id(const struct hiperf_stacks *stacks, uint32_t pid, uint64_t id,
			      bool swap, uint64_t *out)
{
	const uint64_t address_mask = (1ULL << NODE_ADDRESS_BITS) - 1;
	size_t length = min_u64(id >> SLOT_BITS, MAX_KERNEL_FRAMES + MAX_USER_FRAMES + 2);
	uint32_t slot = id & SLOT_MASK;
	size_t count = 0;

	for (const void *bytes;
	     count < length && slot && (bytes = map_get(&stacks->nodes, node_key(pid, slot)));) {
		struct cursor in = cursor_over(bytes, sizeof(uint64_t), 0, swap);
		uint64_t node = cursor_u64(&in);

		out[count++] = node >> 63 ? node | ~address_mask : node & address_mask;
		slot = node >> NODE_ADDRESS_BITS & SLOT_MASK;
	}
	return count;
}

size_t sample_callchain(const struct perf_record *record, const struct perf_sample *sample,
			const struct hiperf_stacks *stacks, uint64_t out[MAX_CALLCHAIN_ENTRIES])
{
	size_t count = sample->callchain.size / sizeof(*out);

	if (sample->hiperf_stack_id)
		return expand_stack_id(stacks, sample->pid, sample->hiperf_stack_id,
				       record->body.swap, out);
	if (count)
		memcpy(out, sample->callchain.bytes, sample->callchain.size);
	for (size_t i = 0; record->body.swap && i < count; i++)
		out[i] = __builtin_bswap64(out[i]);
	return count;
}

struct chain chain_from_callchain(const uint64_t *entries, size_t count, uint16_t misc,
				  struct decode_space *space)
{
	uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	uint64_t context = mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL
			   : mode == PERF_RECORD_MISC_USER ? PERF_CONTEXT_USER
							   : PERF_CONTEXT_GUEST;
	struct chain chain = { .kernel = space->kernel,
			       .user = space->user,
			       .state = STACK_UNVERIFIED };

	for (size_t i = 0; i < count; i++) {
		if (entries[i] >= PERF_CONTEXT_MAX)
			context = entries[i];
		else if (context == PERF_CONTEXT_KERNEL && chain.kernel_count < MAX_KERNEL_FRAMES)
			space->kernel[chain.kernel_count++] = entries[i];
		else if (context == PERF_CONTEXT_USER && chain.user_count < MAX_USER_FRAMES)
			space->user[chain.user_count++] = entries[i];
		else if (context == PERF_CONTEXT_USER)
			chain.state = STACK_INCOMPLETE;
	}
	return chain;
}

enum abi sample_abi(const struct perf_sample *sample, enum abi kernel_abi)
{
	bool has_registers = sample->attr->fields.sample_type & PERF_SAMPLE_REGS_USER;

	return has_registers && sample->user_regs_abi == PERF_SAMPLE_REGS_ABI_32
		       ? abi_compat(kernel_abi)
		       : kernel_abi;
}

#define NONE (-1)

/* perf's numbers of the program counter and the stack pointer, and DWARF's for each of perf's. */
static const struct register_numbers {
	int pc;
	int sp;
	int count;
	const int8_t *dwarf; /* NULL where the two agree */
} register_numbers[ABI_COUNT] = {
	[ABI_X86_64] = { 8, 7, 24, (const int8_t[]){ 0,	 3,    2,    1,	   4,	 5,    6,    7,
						     16, NONE, NONE, NONE, NONE, NONE, NONE, NONE,
						     8,	 9,    10,   11,   12,	 13,   14,   15 } },
	[ABI_I386] = { 8, 7, 9, (const int8_t[]){ 0, 3, 1, 2, 6, 7, 5, 4, 8 } },
	[ABI_ARM64] = { 32, 31, 33 },
	[ABI_ARM] = { 15, 13, 16 },
};

bool sample_snapshot(const struct perf_record *record, const struct perf_sample *sample,
		     enum abi abi, struct snapshot *out)
{
	const uint64_t needed = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	const struct perf_event_attr *attr = &sample->attr->fields;

	if ((attr->sample_type & needed) != needed || !sample->user_regs.size || record->body.swap)
		return false;
	*out = (struct snapshot){ .abi = sample_abi(sample, abi),
				  .stack = sample->user_stack.bytes,
				  .stack_bytes = sample->user_stack.size };

	const struct register_numbers *numbers = &register_numbers[out->abi];
	struct cursor in = part_cursor(sample->user_regs, record);

	for (int i = 0; i < numbers->count; i++) {
		if (!(attr->sample_regs_user >> i & 1))
			continue;

		uint64_t value = cursor_u64(&in);
		int dwarf = numbers->dwarf ? numbers->dwarf[i] : i;

		if (abi_is_32_bit(out->abi))
			value = (uint32_t)value;
		if (i == numbers->pc)
			out->pc = value;
		if (i == numbers->sp)
			out->stack_address = value;
		if (dwarf != NONE) {
			out->registers[dwarf] = value;
			out->known_registers |= 1ULL << dwarf;
		}
	}
	return out->pc && out->stack_address;
}
