/* The input as what users type (a filter, a quantity), and as a call's registers and details. */
#include "base/cursor.h"
#include "base/scoped.h"
#include "base/units.h"
#include "syscalls/evidence.h"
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

static void examine(const struct call_text *call)
{
	static const struct path_set paths = { sizeof("/a"), "/a" };
	struct transfer transfers[2];
	struct polled_fd polled[3];
	struct socket_info socket;
	char line[20];

	details_socket(call->details, DETAIL_ARG(0), &socket);
	call_transfers(call, transfers);
	call_polled(call, polled, 3);
	call_socket_error(call);
	call_lock_type(call);
	call_first_line(call, line, sizeof(line));
	path_set_matches(&paths, call);
	path_set_awaits_exit(call);
}

/* Gives each argument the same bytes as every type, which chance alone would seldom do. */
static struct details pack_everywhere(struct details raw)
{
	static const char types[] = { DETAIL_MEMORY,   DETAIL_ADDRESS, DETAIL_IOVECS,
				      DETAIL_CONTENTS, DETAIL_CONTROL, DETAIL_TOTAL };
	static char items[2 * SYSCALL_ARGS * sizeof(types) * DETAIL_PACKED_BYTES(96)];
	size_t size = raw.bytes < 96 ? raw.bytes : 96;
	char *end = items;

	for (int i = 0; i != 2 * SYSCALL_ARGS; i++)
		for (size_t k = 0; k != sizeof(types); k++)
			end = detail_pack(end,
					  i % 2 ? DETAIL_AT_ENTRY(i / 2) : DETAIL_AT_EXIT(i / 2),
					  size % 2, types[k], raw.items, size);
	return (struct details){ items, end - items };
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
	for (int round = 0; round != 2; round++) {
		syscall_subject(call.syscall, args, call.details, &buffer);
		call_text_print_args(out, &call);
		call_text_print_result(out, &call);
		examine(&call);
		call.details = pack_everywhere(call.details);
	}
	signal_info_print(out, memcpy(&(struct signal_info){}, args, sizeof(args)));
	fclose(out);
	for (size_t i = 0; i != size; i++)
		if ((uint8_t)text[i] < ' ')
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(free) char *text = strndup((const char *)data, size);

	/* Looking for a near name is slow, so a call's first byte says that it is no text. */
	if (size && data[0] >= ABI_COUNT)
		parse(text);
	print(cursor_over(data, size, 0, false));
	return 0;
}
