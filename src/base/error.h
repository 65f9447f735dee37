/* Errors that gain context on the way up. Each function returns `code`, a negative errno. */
#pragma once

#include <errno.h>

#include "callboard/error.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))

PRINTF_LIKE(2) void error_format(struct cb_error *err, const char *format, ...);
PRINTF_LIKE(2) void error_prepend(struct cb_error *err, const char *format, ...);
const char *error_describe(int code);

/* Starts a message. */
#define error_set(err, code, ...)               \
	({                                      \
		int code_ = (code);             \
		error_format(err, __VA_ARGS__); \
		code_;                          \
	})

/* Puts "CONTEXT: " before the message of a failed callee. */
#define error_wrap(err, code, ...)               \
	({                                       \
		int code_ = (code);              \
		error_prepend(err, __VA_ARGS__); \
		code_;                           \
	})

/* Starts a message of the form "CONTEXT: what `code` means". */
#define error_system(err, code, ...)                            \
	({                                                      \
		int code_ = (code);                             \
		error_format(err, "%s", error_describe(code_)); \
		error_prepend(err, __VA_ARGS__);                \
		code_;                                          \
	})

/* The same for the current errno. */
#define error_errno(err, ...) error_system(err, errno > 0 ? -errno : -EIO, __VA_ARGS__)

#define error_no_memory(err) error_set(err, -ENOMEM, "out of memory")

/* Returns from the calling function if `call` fails. */
#define TRY(call)                       \
	do {                            \
		int try_rc_ = (call);   \
		if (try_rc_ < 0)        \
			return try_rc_; \
	} while (0)
