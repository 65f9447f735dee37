/* The files, and other homes of code, that a stream has mentioned. Each is kept once. */
#pragma once

#include "base/intern.h"
#include "model/event.h"
#include "model/languages.h"

struct module {
	struct module_id id;
	bool is_kernel;
	bool is_anonymous;	/* JIT code: an address means something in one process only */
	enum language language; /* whose frames it stands for, if any */
};

/* The one module for an id, made on first use. NULL when out of memory. */
struct module *modules_find(struct intern *modules, const struct module_id *id);

/* Whether it names memory without a file of its own, which holds JIT code. */
bool module_id_is_anonymous(const struct module_id *id);

struct build_id_text {
	char text[2 * BUILD_ID_MAX_BYTES + 1];
};

/* In hexadecimal; "" without one. */
struct build_id_text format_build_id(const struct module *module);
