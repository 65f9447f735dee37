#include "unit.h"

#include "base/numbers.h"
#include "unwind/arm64_epilogue.h"

static const uint32_t code[] = {
	0xd503233f, /*  0: paciasp */
	0xa9bd7bfd, /*  1: stp x29, x30, [sp, #-48]! */
	0x910003fd, /*  2: mov x29, sp */
	0xf9000bf3, /*  3: str x19, [sp, #16] */
	0xb4000060, /*  4: cbz x0, 7 */
	0x94000064, /*  5: bl elsewhere */
	0x17fffffe, /*  6: b 4 */
	0xf9400bf3, /*  7: ldr x19, [sp, #16] */
	0xa8c37bfd, /*  8: ldp x29, x30, [sp], #48 */
	0xd50323bf, /*  9: autiasp */
	0xd65f03c0, /* 10: ret */
	0xd10083ff, /* 11: sub sp, sp, #32 */
	0xd4000001, /* 12: svc #0 */
	0x910083ff, /* 13: add sp, sp, #32 */
	0xd65f03c0, /* 14: ret */
	0x910003bf, /* 15: mov sp, x29 */
	0xd65f03c0, /* 16: ret */
	0x94000064, /* 17: bl elsewhere */
};

static void each_instruction_has_the_rule_that_a_compiler_would_write(void **state)
{
	/* The CFA, then where x30, x29 and x19 are. */
	static const int expected[][4] = {
		{ 0 },
		{ 0 },
		{ 48, -40, -48 },
		{ 48, -40, -48 },
		{ 48, -40, -48, -32 },
		{ 48, -40, -48, -32 },
		{ 48, -40, -48, -32 },
		{ 48, -40, -48, -32 },
		{ 48, -40, -48 },
		{ 0 },
		{ 0 },
		{ 0 },
		{ 32 },
		{ 32 },
		{ 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		struct frame_rule rule = arm64_epilogue_rule(code, ARRAY_SIZE(code), i);
		int found[4] = { rule.cfa_offset, rule.return_offset, rule.saved_at[0],
				 rule.saved_at[1] };

		assert_int_equal(rule.kind, FRAME_PLAIN);
		assert_memory_equal(found, expected[i], sizeof(found));
	}
}

static void code_that_cannot_be_followed_has_no_rule(void **state)
{
	/* A call that does not return, and then the next function. */
	const uint32_t run_on[] = { code[17], code[1], code[8], code[10] };

	assert_int_equal(arm64_epilogue_rule(run_on, 4, 0).kind, FRAME_UNDESCRIBED);
	assert_int_equal(arm64_epilogue_rule(code, ARRAY_SIZE(code), 15).kind, FRAME_UNDESCRIBED);
	assert_int_equal(arm64_epilogue_rule(code, ARRAY_SIZE(code), 17).kind, FRAME_UNDESCRIBED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_instruction_has_the_rule_that_a_compiler_would_write),
		cmocka_unit_test(code_that_cannot_be_followed_has_no_rule),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
