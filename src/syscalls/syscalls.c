#include "syscalls/syscalls.h"

#include <stdio.h>

#include "syscalls/table.h"

static const struct syscall_row unnamed = {
	.args = { ARG_HEX, ARG_HEX, ARG_HEX, ARG_HEX, ARG_HEX, ARG_HEX },
};

static struct syscall_layout layouts[ABI_COUNT][SYSCALL_NUMBERS];

static struct syscall_layout lay_out(const struct syscall_row *row, enum abi abi)
{
	struct syscall_layout layout = { .row = row };
	size_t next = 0;

	for (size_t i = 0; i != SYSCALL_ARGS && next < SYSCALL_ARGS; i++) {
		enum arg_kind kind = ARG_KIND_OF(row->args[i]);
		uint8_t passing = ARG_PASSING_OF(row->args[i]);
		bool is_split = abi_is_32_bit(abi) && !passing &&
				(kind == ARG_WIDE || kind == ARG_WIDE_HEX);

		if (is_split && abi == ABI_ARM && next % 2)
			layout.registers[next++] = ARG_SKIP;
		if (next + is_split >= SYSCALL_ARGS)
			break;
		layout.passing[next] = passing;
		layout.registers[next++] = kind;
		if (is_split)
			layout.registers[next++] = ARG_SKIP;
	}
	return layout;
}

/* Early, since a library user's own constructors may already read a recording. */
__attribute__((constructor(101))) static void index_rows(void)
{
	for (size_t i = 0; i != syscall_row_count; i++)
		for (enum abi abi = 0; abi != ABI_COUNT; abi++) {
			uint32_t number = syscall_rows[i].numbers[abi];

			if (number < SYSCALL_NUMBERS)
				layouts[abi][number] = lay_out(&syscall_rows[i], abi);
		}
}

/* arm has a few private calls far above the rest. */
static struct syscall_layout search_layout(struct syscall_id syscall)
{
	if (syscall.abi == ABI_ARM && syscall.number >= SYSCALL_NUMBERS)
		for (size_t i = 0; i != syscall_row_count; i++)
			if (syscall_rows[i].numbers[ABI_ARM] == syscall.number)
				return lay_out(&syscall_rows[i], ABI_ARM);
	return lay_out(&unnamed, syscall.abi);
}

struct syscall_layout syscall_layout(struct syscall_id syscall)
{
	if ((uint32_t)syscall.abi < ABI_COUNT && (uint32_t)syscall.number < SYSCALL_NUMBERS &&
	    layouts[syscall.abi][syscall.number].row)
		return layouts[syscall.abi][syscall.number];
	return search_layout(syscall);
}

struct syscall_name syscall_name(struct syscall_id syscall)
{
	struct syscall_name name;
	const char *known = syscall_layout(syscall).row->name;

	if (known)
		*stpncpy(name.text, known, sizeof(name.text) - 1) = '\0';
	else
		snprintf(name.text, sizeof(name.text), "syscall_%d", syscall.number);
	return name;
}

int32_t syscall_number(enum abi abi, const char *name)
{
	for (size_t i = 0; (uint32_t)abi < ABI_COUNT && i != syscall_row_count; i++)
		if (syscall_rows[i].numbers[abi] != NO_NUMBER &&
		    !strcmp(syscall_rows[i].name, name))
			return syscall_rows[i].numbers[abi];
	return NO_NUMBER;
}

enum syscall_outcome syscall_outcome(struct syscall_id syscall, int64_t ret)
{
	if (ret >= 0 || ret < -MAX_ERRNO || syscall_layout(syscall).row->result == RESULT_REGISTER)
		return OUTCOME_SUCCESS;
	if (ret == -512 || ret == -513 || ret == -514 || ret == -516)
		return OUTCOME_RESTART;
	return OUTCOME_ERROR;
}

enum syscall_transfer syscall_transfer(struct syscall_id syscall)
{
	switch (syscall_layout(syscall).row->result) {
	case RESULT_READ:
	case RESULT_MESSAGES_READ:
		return TRANSFER_READ;
	case RESULT_WRITTEN:
	case RESULT_WROTE_ALL:
	case RESULT_MESSAGES_WRITTEN:
	case RESULT_SPLICED:
		return TRANSFER_WRITE;
	default:
		return TRANSFER_NONE;
	}
}

bool syscall_is_io_uring(struct syscall_id syscall)
{
	return syscall_layout(syscall).row->classes & CLASS_IO_URING;
}

bool syscall_returns(struct syscall_id syscall)
{
	return syscall_layout(syscall).row->result != RESULT_NEVER;
}
