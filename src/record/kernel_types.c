#include "record/kernel_types.h"

#include <string.h>

#include "base/intern.h"

struct extract {
	const struct btf *kernel;
	struct btf *copies;
	uint32_t *copy_ids; /* by the kernel's id; 0 until copied */
	bool has_failed;
};

static bool can_be_relocated(const struct btf_type *type)
{
	return type->name_off &&
	       (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type));
}

static uint32_t copy_type(struct extract *extract, uint32_t id)
{
	if (!id || extract->copy_ids[id])
		return extract->copy_ids[id];

	int copy_id = btf__add_type(extract->copies, extract->kernel,
				    btf__type_by_id(extract->kernel, id));

	extract->has_failed |= copy_id < 0;
	return extract->copy_ids[id] = copy_id < 0 ? 0 : copy_id;
}

/* Where a copy holds its `index`th id of another type, or NULL. It moves when a type is added. */
static uint32_t *reference_of(struct btf *copies, uint32_t id, uint32_t index)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(copies, id);

	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type) && index < 2)
		return index ? &btf_array(type)->index_type : &btf_array(type)->type;
	return !index && (btf_is_typedef(type) || btf_is_mod(type) || btf_is_ptr(type))
		       ? &type->type
		       : NULL;
}

/* No relocation looks through a pointer, so each becomes one to void. */
static void copy_contents(struct extract *extract)
{
	struct btf *copies = extract->copies;

	for (uint32_t id = 1; id < btf__type_cnt(copies); id++) {
		bool is_pointer = btf_is_ptr(btf__type_by_id(copies, id));

		for (uint32_t i = 0; reference_of(copies, id, i); i++) {
			uint32_t to =
				is_pointer ? 0 : copy_type(extract, *reference_of(copies, id, i));

			*reference_of(copies, id, i) = to;
		}
	}
}

/* "inode___old" is a variant of "inode". */
static void copy_namesakes(struct extract *extract, const struct btf *own)
{
	scoped(intern) struct intern names = {};

	for (uint32_t id = 1; id < btf__type_cnt(own); id++) {
		const struct btf_type *type = btf__type_by_id(own, id);
		const char *name = btf__name_by_offset(own, type->name_off);
		const char *variant = strstr(name, "___");

		if (can_be_relocated(type))
			extract->has_failed |=
				!intern(&names, name,
					variant ? (size_t)(variant - name) : strlen(name), NULL);
	}
	for (uint32_t id = 1; id < btf__type_cnt(extract->kernel); id++) {
		const struct btf_type *type = btf__type_by_id(extract->kernel, id);
		const char *name = btf__name_by_offset(extract->kernel, type->name_off);

		if (can_be_relocated(type) && intern_find(&names, name, strlen(name)))
			copy_type(extract, id);
	}
}

/* Copies have other ids, so the one that bpf/kernel_read.h passes to the kernel goes as a value. */
static bool add_true_id(const struct extract *extract)
{
	int id = btf__find_by_name_kind(extract->kernel, "__kernel_timespec", BTF_KIND_STRUCT);

	return btf__add_enum(extract->copies, "kernel_type_id", sizeof(id)) > 0 &&
	       btf__add_enum_value(extract->copies, "KERNEL_TIMESPEC_ID", id) == 0;
}

int kernel_types_write(const struct btf *kernel, const struct btf *own, FILE *file,
		       struct cb_error *err)
{
	scoped(btf) struct btf *copies = btf__new_empty();
	scoped(free) uint32_t *copy_ids = calloc(btf__type_cnt(kernel), sizeof(*copy_ids));
	struct extract extract = { kernel, copies, copy_ids };
	uint32_t bytes;

	if (!copies || !copy_ids)
		return error_no_memory(err);
	copy_namesakes(&extract, own);
	copy_contents(&extract);

	const void *raw = add_true_id(&extract) ? btf__raw_data(copies, &bytes) : NULL;

	if (!raw || extract.has_failed || fwrite(raw, bytes, 1, file) != 1 || fflush(file))
		return error_errno(err, "copy the kernel's types");
	return 0;
}
