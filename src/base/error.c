#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct cb_error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
}

void error_prepend(struct cb_error *err, const char *format, ...)
{
	struct cb_error cause = *err;
	struct cb_error context;
	va_list args;

	va_start(args, format);
	vsnprintf(context.message, sizeof(context.message), format, args);
	va_end(args);
	error_format(err, "%s: %s", context.message, cause.message);
}

const char *error_describe(int code)
{
	return strerror(-code);
}
