/* The input as what users type (a filter, a quantity), and as a call's registers and details. */
#include "base/cursor.h"
#include "base/scoped.h"
#include "base/units.h"
#include "syscalls/filter.h"
#include "syscalls/format.h"
#include "syscalls/syscalls.h"

static void parse(const char *text)
{
	struct syscall_filter filter = {};
	struct cb_error err;
	uint64_t value;

	/* Patterns are the C library's to parse. */
	if (!strchr(text, '/'))
		syscall_filter_add(&filter, text, &err);
	parse_duration(text, &value, &err);
	parse_size(text, &value, &err);
	parse_count(text, 1, 1000, &value, &err);
}

static void print(struct cursor in)
{
	static struct subject_buffer buffer;
	scoped(free) char *text = NULL;
	uint64_t args[SYSCALL_ARGS];
	struct call_text call = { .args = args };
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	call.syscall.abi = cursor_u8(&in) % ABI_COUNT;
	call.syscall.number = cursor_u16(&in) % 600;
	call.ret = cursor_u64(&in);
	for (int i = 0; i != SYSCALL_ARGS; i++)
		args[i] = cursor_u64(&in);
	call.details.bytes = cursor_left(&in);
	call.details.items = cursor_take(&in, call.details.bytes);
	syscall_subject(call.syscall, args, call.details, &buffer);
	call_text_print_args(out, &call);
	call_text_print_result(out, &call);
	fclose(out);
	for (size_t i = 0; i != size; i++)
		if ((uint8_t)text[i] < ' ')
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(free) char *text = strndup((const char *)data, size);

	parse(text);
	print(cursor_over(data, size, 0, false));
	return 0;
}
