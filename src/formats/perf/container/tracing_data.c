#include "formats/perf/container/tracing_data.h"

static const char magic[10] = "\x17\x08\x44tracing";

const char tracepoint_common_fields[] =
	"format:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
	"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
	"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n";

/* No sample uses the ring buffer's page header, but perf refuses a file without its layout. */
static const char header_page[] = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
				  "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
				  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
				  "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";

static void put_word(struct blob *out, const char *word)
{
	blob_put(out, word, strlen(word) + 1);
}

void tracing_data_write(struct blob *out, const struct tracepoint_format *formats, size_t count)
{
	const uint8_t little_endian_and_long_size[] = { 0, 8 };

	blob_put(out, magic, sizeof(magic));
	put_word(out, "0.6");
	blob_put(out, little_endian_and_long_size, sizeof(little_endian_and_long_size));
	blob_u32(out, 4096);
	put_word(out, "header_page");
	blob_u64(out, strlen(header_page));
	blob_put(out, header_page, strlen(header_page));
	put_word(out, "header_event");
	blob_u64(out, 0);
	blob_u32(out, 0); /* ftrace's own formats */
	/* A system may come more than once, so each format has its own. */
	blob_u32(out, count);
	for (size_t i = 0; i < count; i++) {
		put_word(out, formats[i].system);
		blob_u32(out, 1);
		blob_u64(out, formats[i].text_bytes);
		blob_put(out, formats[i].text, formats[i].text_bytes);
	}
	blob_u32(out, 0); /* kallsyms */
	blob_u32(out, 0); /* printk formats */
	blob_u64(out, 0); /* saved command lines */
}

static void take_head(struct tracing_data_reader *reader)
{
	struct cursor *in = &reader->in;

	cursor_take(in, sizeof(magic));
	reader->version = cursor_string(in);
	in->swap = cursor_u8(in); /* it says big-endian, and we run on little-endian machines */
	reader->long_bytes = cursor_u8(in);
	reader->page_bytes = cursor_u32(in);
	for (int header = 0; header < 2; header++) {
		cursor_string(in);
		cursor_take(in, cursor_u64(in));
	}
	reader->system = "ftrace";
	reader->formats_left = cursor_u32(in);
	reader->systems_left = UINT32_MAX; /* their count follows ftrace's formats */
}

bool tracing_data_next(struct tracing_data_reader *reader, struct tracepoint_format *out)
{
	struct cursor *in = &reader->in;

	if (!reader->version)
		take_head(reader);
	while (!reader->formats_left && !in->missing_bytes) {
		if (reader->systems_left == UINT32_MAX)
			reader->systems_left = cursor_u32(in);
		if (!reader->systems_left)
			return false;
		reader->systems_left--;
		reader->system = cursor_string(in);
		reader->formats_left = cursor_u32(in);
	}
	reader->formats_left--;

	struct cursor text = cursor_split(in, cursor_u64(in));

	*out = (struct tracepoint_format){ reader->system, (const char *)text.bytes, text.size };
	return !in->missing_bytes;
}
