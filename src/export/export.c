#include "export/export.h"

#include <ctype.h>

const struct export_format *const export_formats[] = {
	&export_folded,	 &export_pprof, &export_trace_event, &export_optick, &export_xray,
	&export_seccomp, NULL,
};

static bool is_spelling_of(const char *typed, const char *name)
{
	for (; *name; name++, typed++)
		if (*name != (*typed == '_' ? '-' : tolower((unsigned char)*typed)))
			return false;
	return !*typed;
}

const struct export_format *export_find_format(const char *name)
{
	const struct export_format *const *format = export_formats;

	while (*format && !is_spelling_of(name, (*format)->name))
		format++;
	return *format;
}

int export_refuse_spans(void *context, const struct function_span *span, struct cb_error *err)
{
	return error_set(err, -ENOTSUP,
			 "the input holds runs of instrumented functions, which only the formats "
			 "folded, pprof and trace-event carry");
}
