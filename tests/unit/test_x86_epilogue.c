/* Rules inferred from code, against known answers and against the compiler's own tables. */
#include "unit.h"

#include <dlfcn.h>

#include "base/numbers.h"
#include "binary/safe_open.h"
#include "binary/symbols.h"
#include "memory_file.h"
#include "unwind/tables.h"
#include "unwind/x86_decode.h"
#include "unwind/x86_epilogue.h"

#define RBP 6
#define RSP 7
#define CODE(bytes) bytes, sizeof(bytes) - 1

static struct frame_rule rule_of(const char *code, size_t size, bool is_in_call)
{
	struct {
		Elf64_Ehdr header;
		char code[64];
	} file = { .header.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
				       ELFDATA2LSB } };
	scoped(binary) struct binary *binary = NULL;
	struct cb_error err;

	memcpy(file.code, code, size);
	assert_int_equal(binary_from_fd(memory_file(&file, sizeof(file.header) + size), "code",
					&binary, &err),
			 0);
	return x86_epilogue_rule(binary, sizeof(file.header), is_in_call);
}

static void known_epilogues(void **state)
{
	static const struct {
		const char *code;
		size_t size;
		bool is_in_call;
		int cfa_register; /* 0 if there must be no rule */
		int cfa_offset;
		int rbp_at;
	} cases[] = {
		/* ret; and the same after a call, where it can only be the next function's */
		{ CODE("\xc3"), false, RSP, 8, 0 },
		{ CODE("\xc3"), true },
		/* add $0x18,%rsp; pop %rbp; pop %r12; ret */
		{ CODE("\x48\x83\xc4\x18\x5d\x41\x5c\xc3"), true, RSP, 48, -24 },
		/* leave; ret */
		{ CODE("\xc9\xc3"), true, RBP, 16, -16 },
		/* push %rbp; xor %ebp,%ebp; pop %rbp; ret */
		{ CODE("\x55\x31\xed\x5d\xc3"), false, RSP, 8, 0 },
		/* push %rbp; mov %rsp,%rbp; leave; ret: rbp is not this frame's yet */
		{ CODE("\x55\x48\x89\xe5\xc9\xc3"), false },
		/* jne 1f; hlt; 1: pop %rbp; jmp 2f; hlt; 2: ret */
		{ CODE("\x75\x01\xf4\x5d\xeb\x01\xf4\xc3"), true, RSP, 16, -16 },
		/* push %rdx; ret: vfork's return address is in a register */
		{ CODE("\x52\xc3"), false },
		/* and $-16,%rsp; ret */
		{ CODE("\x48\x83\xe4\xf0\xc3"), false },
		/* 1: jmp 1b */
		{ CODE("\xeb\xfe"), false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct frame_rule rule = rule_of(cases[i].code, cases[i].size, cases[i].is_in_call);

		assert_int_equal(rule.kind,
				 cases[i].cfa_register ? FRAME_PLAIN : FRAME_UNDESCRIBED);
		assert_int_equal(rule.cfa_register, cases[i].cfa_register);
		assert_int_equal(rule.cfa_offset, cases[i].cfa_offset);
		assert_int_equal(rule.saved_at[0], cases[i].rbp_at);
	}
}

struct tally {
	unsigned int calls;
	unsigned int right;
	unsigned int wrong;
};

static void compare_calls(const struct binary *binary, struct tables *tables,
			  const struct symbol *function, struct tally *tally)
{
	scoped(free) uint8_t *code = malloc(function->size + 1);
	struct x86_instruction instruction;
	uint64_t offset;

	assert_true(binary_offset(binary, function->address, &offset));
	assert_true(binary_read(binary, offset, code, function->size));
	for (struct cursor in = cursor_over(code, function->size, offset, false);
	     x86_decode(&in, &instruction);) {
		if (instruction.opcode != 0xe8)
			continue;

		struct frame_rule truth =
			tables_rule(tables, machine_for(ABI_X86_64), cursor_offset(&in) - 1, false);
		struct frame_rule rule = x86_epilogue_rule(binary, cursor_offset(&in), true);
		bool is_same = rule.cfa_offset == truth.cfa_offset &&
			       !memcmp(rule.saved_at, truth.saved_at, sizeof(rule.saved_at));

		tally->calls++;
		/* With a frame pointer, either register gives a true rule. */
		if (rule.kind == FRAME_PLAIN && truth.kind == FRAME_PLAIN)
			++*(is_same || rule.cfa_register != truth.cfa_register ? &tally->right
									       : &tally->wrong);
	}
}

static void calls_in_libc_agree_with_its_tables(void **state)
{
	scoped(sections) struct sections sections = {};
	struct symbols symbols = {};
	struct tally tally = {};
	Dl_info libc;

	assert_true(dladdr(getppid, &libc));

	scoped(binary) struct binary *binary = safe_open_binary(OUR_ROOT, libc.dli_fname);

	if (binary_machine(binary) != EM_X86_64)
		skip();

	struct tables *tables = tables_open(binary, NULL);

	sections_init(&sections, binary);
	assert_true(symbols_load(&symbols, &sections, SHT_DYNSYM));
	vec_for_each(function, &symbols.all)
		compare_calls(binary, tables, function, &tally);
	symbols_deinit(&symbols);
	tables_close(tables);
	print_message("%u calls: %u right, %u wrong\n", tally.calls, tally.right, tally.wrong);
	/* The rest are mostly calls that never return. The walk checks each rule before it is used.
	 */
	assert_true(tally.calls > 1000 && tally.right > tally.calls * 0.7);
	assert_true(tally.wrong <= tally.calls / 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_epilogues),
		cmocka_unit_test(calls_in_libc_agree_with_its_tables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
