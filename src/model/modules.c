#include "model/modules.h"

#include "base/text.h"

#include <limits.h>
#include <stdio.h>

/* The names that the kernel and perf give to memory without a file of its own. */
bool module_id_is_anonymous(const struct module_id *id)
{
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "/memfd:",
						"/SYSV",  "[anon",     "[heap]",	 "[stack" };

	for (size_t i = 0; i < sizeof(prefixes) / sizeof(*prefixes); i++)
		if (starts_with(id->path, prefixes[i]))
			return !id->build_id.size;
	return !*id->path;
}

struct module *modules_find(struct intern *modules, const struct module_id *id)
{
	struct key {
		uint64_t inode;
		struct build_id build_id;
		char path[PATH_MAX];
	} key;
	size_t path_length = strnlen(id->path, sizeof(key.path));
	size_t id_size =
		id->build_id.size < BUILD_ID_MAX_BYTES ? id->build_id.size : BUILD_ID_MAX_BYTES;
	bool is_new;

	key.inode = id_size ? 0 : id->inode;
	key.build_id = (struct build_id){ .size = id_size };
	memcpy(key.build_id.bytes, id->build_id.bytes, id_size);
	memcpy(key.path, id->path, path_length);

	modules->value_size = sizeof(struct module);
	struct module *module =
		intern(modules, &key, offsetof(struct key, path) + path_length, &is_new);

	if (module && is_new) {
		module->id.path = (const char *)intern_key(module) + offsetof(struct key, path);
		module->id.build_id = key.build_id;
		module->id.inode = key.inode;
		module->is_anonymous = module_id_is_anonymous(&module->id);
		module->language = language_of_module(module->id.path);
	}
	return module;
}

struct build_id_text format_build_id(const struct module *module)
{
	struct build_id_text id = {};

	for (size_t i = 0; module && i < module->id.build_id.size; i++)
		sprintf(id.text + 2 * i, "%02x", module->id.build_id.bytes[i]);
	return id;
}
