#include "record/kernel.h"

#include <bpf/libbpf.h>
#include <string.h>

#include "base/numbers.h"
#include "base/scoped.h"
#include "record/kernel_types.h"

void kernel_read_line(const char *path, char *line, int size)
{
	scoped(file) FILE *file = fopen(path, "re");

	if (!file || !fgets(line, size, file))
		*line = '\0';
	line[strcspn(line, "\n")] = '\0';
}

struct kernel_version kernel_upstream_version(const char *release, const char *build,
					      const char *signature)
{
	const char *debian = strstr(build, " Debian ");
	const char *ubuntu = strrchr(signature, ' ');
	struct kernel_version version = {};

	if ((!debian || sscanf(debian, " Debian %64[0-9.]", version.text) != 1) &&
	    (!ubuntu || sscanf(ubuntu, " %64[0-9.]", version.text) != 1))
		sscanf(release, "%64[0-9.]", version.text);
	return version;
}

struct kernel_version kernel_running_version(void)
{
	char release[128], build[128], signature[256];

	kernel_read_line("/proc/sys/kernel/osrelease", release, sizeof(release));
	kernel_read_line("/proc/sys/kernel/version", build, sizeof(build));
	kernel_read_line("/proc/version_signature", signature, sizeof(signature));
	return kernel_upstream_version(release, build, signature);
}

static bool is_between(const struct kernel_version *version, const char *first, const char *fixed)
{
	return strverscmp(version->text, first) >= 0 && strverscmp(version->text, fixed) < 0;
}

/* The fix is "mm: Fix copy_from_user_nofault()". It came after the last release of 6.2. */
bool kernel_version_has_usercopy_deadlock(const struct kernel_version *version)
{
	return is_between(version, "5.19", "6.1.36") || is_between(version, "6.2", "6.3.10");
}

bool kernel_has_hardened_usercopy(void)
{
	scoped(file) FILE *symbols = fopen("/proc/kallsyms", "re");
	bool has_symbols = false;
	char line[4096];

	kernel_read_line("/proc/cmdline", line, sizeof(line));
	if (strstr(line, "hardened_usercopy=off"))
		return false;
	for (; symbols && fgets(line, sizeof(line), symbols); has_symbols = true)
		if (strstr(line, " __check_object_size\n"))
			return true;
	return !has_symbols;
}

/* A test for the bug would itself disturb others, so this is the oldest release known to be good.
 */
bool kernel_keeps_build_ids_apart(void)
{
	return strverscmp(kernel_running_version().text, "7.3") >= 0;
}

/* The type btf_trace_NAME points to a function of a context and the tracepoint's arguments. */
static int count_tracepoint_arguments(const struct btf *btf, const char *type_name)
{
	int id = btf__find_by_name_kind(btf, type_name, BTF_KIND_TYPEDEF);

	if (id < 0)
		return 0;

	const struct btf_type *pointer = btf__type_by_id(btf, btf__type_by_id(btf, id)->type);

	return btf_vlen(btf__type_by_id(btf, pointer->type)) - 1;
}

/* Distributions backport, so the version says little: RHEL 9 has all of these in its 5.14. */
const char *kernel_missing_feature(void)
{
	static const struct {
		const char *helper;
		const char *name;
	} helpers[] = {
		{ "bpf_ringbuf_output", "BPF ring buffers" },
		{ "bpf_task_storage_get", "BPF task storage" },
		{ "bpf_task_pt_regs" },
		{ "bpf_find_vma" },
		{ "bpf_loop" },
		{ "bpf_copy_from_user_task" },
	};
	scoped(btf) struct btf *btf = btf__load_vmlinux_btf();

	if (!btf)
		return "BTF";
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
		char type_name[64];

		/* The kernel declares this type for each helper that it is built with. */
		snprintf(type_name, sizeof(type_name), "btf_%s", helpers[i].helper);
		if (btf__find_by_name_kind(btf, type_name, BTF_KIND_TYPEDEF) < 0)
			return helpers[i].name ?: helpers[i].helper;
	}
	if (count_tracepoint_arguments(btf, "btf_trace_sys_enter") < 2)
		return "the raw syscall tracepoints";
	if (count_tracepoint_arguments(btf, "btf_trace_sched_switch") < 4)
		return "sched_switch's prev_state argument";
	return NULL;
}
