#include "binary/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

struct output {
	char text[MAX_NAME_BYTES];
	size_t length;
	jmp_buf full;
};

/* Back-references let a short symbol stand for terabytes, and only a jump stops libiberty. */
static void append(const char *piece, size_t length, void *context)
{
	struct output *output = context;
	size_t room = sizeof(output->text) - 1 - output->length;
	size_t fits = length < room ? length : room;

	if (fits)
		memcpy(output->text + output->length, piece, fits);
	output->length += fits;
	if (fits < length)
		longjmp(output->full, 1);
}

static bool demangle_into(const char *name, struct output *output)
{
	if (setjmp(output->full))
		return true;
	/* Rust's older symbols are valid C++ ones too, so Rust goes first. */
	output->length = 0;
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, output))
		return true;
	/* The limit refuses any symbol above 1 KB, and MAX_NAME_BYTES bounds the depth already. */
	output->length = 0;
	return cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append, output);
}

void demangle(char name[MAX_NAME_BYTES])
{
	struct output output;

	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || !demangle_into(name, &output) ||
	    !output.length)
		return;
	memcpy(name, output.text, output.length);
	name[output.length] = '\0';
}
