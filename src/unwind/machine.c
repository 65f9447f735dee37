#include "unwind/machine.h"

#define X86_GREG(index) (40 + 8 * (index))
#define ARM64_REG(n) [n] = 312 + 8 * (n)

static const struct machine machines[ABI_COUNT] = {
	[ABI_X86_64] = {
		.word_bytes = 8, .sp = 7, .return_column = 16, .address_mask = UINT64_MAX,
		.preserved = { 6, 3, 12, 13, 14, 15 }, .preserved_count = 6,
		.trampoline = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", /* mov $15,%rax; syscall */
		.trampoline_bytes = 9,
		.signal_pc_offset = X86_GREG(16),
		.signal_offsets = { X86_GREG(13), X86_GREG(12), X86_GREG(14), X86_GREG(11), X86_GREG(9),
				    X86_GREG(8), X86_GREG(10), X86_GREG(15), X86_GREG(0), X86_GREG(1),
				    X86_GREG(2), X86_GREG(3), X86_GREG(4), X86_GREG(5), X86_GREG(6), X86_GREG(7) },
	},
	/* The trampolines of 32-bit programs describe themselves in their unwind tables. */
	[ABI_I386] = {
		.word_bytes = 4, .sp = 4, .return_column = 8, .address_mask = UINT32_MAX,
		.preserved = { 5, 3, 6, 7 }, .preserved_count = 4,
	},
	[ABI_ARM64] = {
		.word_bytes = 8, .sp = 31, .return_column = 30, .has_link_register = true,
		.address_mask = (1ULL << 48) - 1,
		.preserved = { 29, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28 }, .preserved_count = 11,
		.trampoline = "\x68\x11\x80\xd2\x01\x00\x00\xd4", /* mov x8, #139; svc #0 */
		.trampoline_bytes = 8,
		.signal_pc_offset = 312 + 8 * 32,
		.signal_offsets = { ARM64_REG(19), ARM64_REG(20), ARM64_REG(21), ARM64_REG(22), ARM64_REG(23),
				    ARM64_REG(24), ARM64_REG(25), ARM64_REG(26), ARM64_REG(27), ARM64_REG(28),
				    ARM64_REG(29), ARM64_REG(30), ARM64_REG(31) },
	},
	[ABI_ARM] = {
		.word_bytes = 4, .sp = 13, .return_column = 14, .has_link_register = true,
		.address_mask = UINT32_MAX & ~1U,
		.preserved = { 11, 4, 5, 6, 7, 8, 9, 10 }, .preserved_count = 8,
	},
};

const struct machine *machine_for(enum abi abi)
{
	return abi > ABI_UNKNOWN && abi < ABI_COUNT ? &machines[abi] : NULL;
}

static bool load_from(const uint8_t *bytes, uint64_t count, uint64_t offset, size_t size,
		      uint64_t *value)
{
	if (offset >= count || size > count - offset)
		return false;
	*value = 0;
	memcpy(value, bytes + offset, size);
	return true;
}

bool frame_load(const struct snapshot *frame, uint64_t address, uint64_t *value)
{
	size_t size = machines[frame->abi].word_bytes;

	if (load_from(frame->stack, frame->stack_bytes, address - frame->stack_address, size,
		      value))
		return true;
	for (const struct stack_part *part = frame->more; part; part = part->next)
		if (load_from(part->bytes, part->size, address - part->address, size, value))
			return true;
	return false;
}
