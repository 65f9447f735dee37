#include "unit.h"

#include "base/numbers.h"
#include "runtimes/python/lines.h"

/*
 * What each version makes of this function, with 299 empty lines after the first argument, and the
 * lines that it reports itself:
 *
 *	def f(x):
 *	    try:
 *	        g(x,
 *	          h(x))
 *	    except E as e:
 *	        pass
 */
static const struct example {
	unsigned minor_version;
	uint8_t table[128];
	size_t bytes;
	struct {
		int32_t end;
		uint32_t line;
	} ranges[20];
} examples
	[] = {
		{ 9,
		  { 0, 1,   2, 1,   4, 127, 0, 127, 0, 46, 6,  128,
		    0, 128, 0, 212, 8, 127, 0, 127, 0, 47, 14, 1 },
		  24,
		  { { 2, 2 }, { 6, 3 }, { 12, 303 }, { 20, 3 }, { 34, 304 }, { 60, 305 } } },
		{ 10,
		  { 2,	1,   4, 1,   0, 127, 0,	 127, 6,  46, 0, 129, 0, 129,
		    10, 210, 0, 127, 0, 127, 14, 47,  14, 1,  8, 128, 2, 255 },
		  28,
		  { { 2, 2 },
		    { 6, 3 },
		    { 12, 303 },
		    { 22, 3 },
		    { 36, 304 },
		    { 50, 305 },
		    { 58, 0 },
		    { 60, 304 } } },
		{ 11,
		  { 128, 0,   240, 2,	111, 4,	  5,   13,  221, 8,  9,	  136, 33,  245, 88,
		    9,	 0,   11,  12,	136, 65,  137, 36,  140, 36, 241, 89,  9,   108, 4,
		    9,	 16,  244, 0,	108, 4,	  9,   16,  240, 0,  108, 4,   9,   16,	 240,
		    0,	 108, 4,   9,	16,  240, 0,   108, 4,	 9,  16,  248, 245, 90,	 9,
		    0,	 12,  13,  240, 0,   1,	  5,   13,  240, 0,  1,	  5,   13,  240, 0,
		    1,	 5,   13,  216, 8,   12,  136, 4,   136, 4,  136, 4,   136, 4,	 136,
		    4,	 248, 248, 248, 248, 240, 3,   1,   5,	 13, 248, 248, 248 },
		  103,
		  { { 2, 1 },
		    { 4, 2 },
		    { 18, 3 },
		    { 46, 303 },
		    { 66, 3 },
		    { 68, 0 },
		    { 86, 304 },
		    { 98, 305 },
		    { 106, 0 },
		    { 108, 304 },
		    { 114, 0 } } },
		{ 14,
		  { 128, 0,  240, 2,   111, 4,	 5,   13,  220, 8,  9,	 136, 33,
		    244, 88, 9,	  0,   11,  12,	 136, 65,  139, 36, 246, 89,  9,
		    108, 4,  9,	  16,  248, 244, 90,  9,   0,	12, 13,	 244, 0,
		    1,	 5,  13,  221, 8,   12,	 251, 240, 3,	1,  5,	 13,  250 },
		  52,
		  { { 2, 1 },
		    { 4, 2 },
		    { 16, 3 },
		    { 36, 303 },
		    { 50, 3 },
		    { 52, 0 },
		    { 72, 304 },
		    { 84, 305 },
		    { 92, 0 },
		    { 94, 304 },
		    { 100, 0 } } },
	};

static void every_instruction_has_its_line(void **state)
{
	for (const struct example *each = examples; each < examples + ARRAY_SIZE(examples);
	     each++) {
		struct python_lines lines = { each->minor_version, 1, each->table, each->bytes };
		int32_t position = 0;

		assert_int_equal(python_line(&lines, -2), 1);
		for (size_t i = 0; each->ranges[i].end; i++)
			for (; position < each->ranges[i].end; position += 2)
				assert_int_equal(python_line(&lines, position),
						 each->ranges[i].line);
	}
}

static void a_cut_table_gives_no_line_beyond_its_end(void **state)
{
	for (const struct example *each = examples; each < examples + ARRAY_SIZE(examples);
	     each++) {
		struct python_lines lines = { each->minor_version, 1, each->table, 4, true };

		assert_int_equal(python_line(&lines, 0), each->ranges[0].line);
		assert_int_equal(python_line(&lines, 40), LINE_BEYOND_CUT);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_instruction_has_its_line),
		cmocka_unit_test(a_cut_table_gives_no_line_beyond_its_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
