#include "record/requirements.h"

#include <bpf/bpf.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/numbers.h"
#include "base/scoped.h"
#include "record/kernel.h"
#include "record/programs.h"
#include "scope/cgroups.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

PRINTF_LIKE(3)
static void find(struct finding *finding, enum verdict verdict, const char *format, ...)
{
	va_list args;

	finding->verdict = verdict;
	va_start(args, format);
	vsnprintf(finding->text, sizeof(finding->text), format, args);
	va_end(args);
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool may_trace(void)
{
	return has_capability(CAP_SYS_ADMIN) ||
	       (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

static void probe_privileges(struct finding *finding)
{
	if (!may_trace())
		find(finding, VERDICT_MISSING,
		     "recording needs CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE: %s",
		     geteuid() ? "run it with sudo" : "start this container with --privileged");
	else if (!has_capability(CAP_SYS_PTRACE))
		find(finding, VERDICT_LIMITED,
		     "other users' programs cannot be read, so their stacks are cut short: add "
		     "CAP_SYS_PTRACE");
	else
		find(finding, VERDICT_OK, "%s", geteuid() ? "enough capabilities" : "root");
}

static void probe_kernel(struct finding *finding)
{
	const char *missing = access(KERNEL_BTF, R_OK) ? NULL : kernel_missing_feature();
	struct utsname system;

	uname(&system);
	if (missing)
		find(finding, VERDICT_MISSING, "Linux %s lacks %s: boot 6.1 or later",
		     system.release, missing);
	else
		find(finding, VERDICT_OK, "Linux %s on %s", system.release, system.machine);
}

static void probe_timer(struct finding *finding)
{
	struct kernel_version version = kernel_running_version();

	if (finding->options->no_samples || !kernel_version_has_usercopy_deadlock(&version) ||
	    !kernel_has_hardened_usercopy())
		find(finding, VERDICT_OK, "safe on this kernel");
	else if (finding->options->assumes_patched_kernel)
		find(finding, VERDICT_OK, "Linux %s is taken to be patched", version.text);
	else
		find(finding, VERDICT_MISSING,
		     "timer samples can lock up Linux %s, which has hardened usercopy: "
		     "boot 6.1.36, 6.3.10 or later, use `record -F 0`, which takes none, "
		     "or give --patched-kernel if it has the fix of copy_from_user_nofault()",
		     version.text);
}

static void probe_btf(struct finding *finding)
{
	if (access(KERNEL_BTF, R_OK) == 0)
		find(finding, VERDICT_OK, KERNEL_BTF);
	else
		find(finding, VERDICT_MISSING, "the kernel's types (" KERNEL_BTF ") are absent: %s",
		     access("/sys/kernel", F_OK) ? "mount sysfs on /sys"
						 : "boot a kernel with CONFIG_DEBUG_INFO_BTF=y");
}

static void probe_proc(struct finding *finding)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	    strtol(self, NULL, 10) == getpid())
		find(finding, VERDICT_OK, "shows this pid namespace");
	else
		find(finding, VERDICT_MISSING,
		     "/proc does not show this pid namespace: mount it, as unshare --mount-proc "
		     "does");
}

/* The programs stamp records with the host's clock, and the recorder compares that with its own. */
static void probe_clock(struct finding *finding)
{
	long long seconds = 0, nanoseconds = 0;
	char line[128];

	kernel_read_line("/proc/self/timens_offsets", line, sizeof(line));
	if (sscanf(line, "monotonic %lld %lld", &seconds, &nanoseconds) == 2 &&
	    (seconds || nanoseconds))
		find(finding, VERDICT_MISSING,
		     "this time namespace shifts the monotonic clock: record from outside it");
	else
		find(finding, VERDICT_OK, "the host's monotonic clock");
}

static void probe_lockdown(struct finding *finding)
{
	char modes[128];

	kernel_read_line("/sys/kernel/security/lockdown", modes, sizeof(modes));
	if (strstr(modes, "[confidentiality]"))
		find(finding, VERDICT_MISSING,
		     "lockdown keeps BPF from reading the kernel: boot with lockdown=integrity");
	else
		find(finding, VERDICT_OK, "%s",
		     strstr(modes, "[integrity]") ? "integrity" : "none");
}

static void find_refusal(struct finding *finding, const char *call, const char *option)
{
	if (errno == ENOSYS)
		find(finding, VERDICT_MISSING, "there is no %s(): boot a kernel with %s=y", call,
		     option);
	else
		find(finding, VERDICT_MISSING, "%s() fails (%s): %s", call, strerror(errno),
		     may_trace() ? "leave the user namespace, seccomp filter or security policy "
				   "that forbids it"
				 : "see privileges");
}

static void probe_bpf(struct finding *finding)
{
	scoped(fd) int ring =
		bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, sysconf(_SC_PAGESIZE), NULL);

	if (ring < 0)
		find_refusal(finding, "bpf", "CONFIG_BPF_SYSCALL");
	else
		find(finding, VERDICT_OK, "allowed");
}

static void probe_perf_events(struct finding *finding)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.disabled = 1 };
	char level[16];

	kernel_read_line("/proc/sys/kernel/perf_event_paranoid", level, sizeof(level));

	scoped(fd) int event =
		syscall(SYS_perf_event_open, &attr, -1, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);

	if (event >= 0)
		find(finding, VERDICT_OK, "allowed");
	/* Debian and Ubuntu add levels at which CAP_PERFMON is not enough. */
	else if (errno == EACCES && may_trace() && strtol(level, NULL, 10) > 2)
		find(finding, VERDICT_MISSING,
		     "kernel.perf_event_paranoid is %s: set it to 2 with sysctl, or use sudo",
		     level);
	else
		find_refusal(finding, "perf_event_open", "CONFIG_PERF_EVENTS");
}

static void probe_kernel_symbols(struct finding *finding)
{
	scoped(file) FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[1024];

	while (symbols && fgets(line, sizeof(line), symbols)) {
		if (strtoull(line, NULL, 16)) {
			find(finding, VERDICT_OK, "/proc/kallsyms");
			return;
		}
	}
	find(finding, VERDICT_LIMITED, "kernel frames will have no names: %s",
	     !symbols			   ? "boot a kernel with CONFIG_KALLSYMS=y"
	     : !has_capability(CAP_SYSLOG) ? "add CAP_SYSLOG"
					   : "set kernel.kptr_restrict to 1 with sysctl");
}

static void probe_cgroups(struct finding *finding)
{
	scoped(cgroup_mounts) struct cgroup_mounts mounts = {};
	struct cb_error err;

	if (cgroup_mounts_read(&mounts, &err) < 0 || !mounts.list.count) {
		find(finding, VERDICT_LIMITED,
		     "containers and units cannot be found: mount cgroup2 on /sys/fs/cgroup");
		return;
	}

	const struct cgroup_mount *best = &mounts.list.items[0];
	const char *mode = mounts.list.count > 1 ? "hybrid" : "v2";

	if (best->top_id != 1)
		find(finding, VERDICT_LIMITED,
		     "other containers are hidden: start this one with " HOST_CGROUPS_FLAGS);
	else
		find(finding, VERDICT_OK, "%s, at %s", best->tree.hierarchy ? "v1" : mode,
		     best->path);
}

/* Attaches them all to a scope with nothing in it. */
static void probe_programs(struct finding *finding)
{
	const struct scope nobody = { .kind = SCOPE_PROCESSES, .tree.controller = -1 };
	struct programs programs = {};
	struct cb_error err;

	if (requirements_check(finding->options, &err) < 0)
		find(finding, VERDICT_MISSING, "not tried, for what is missing above");
	else if (programs_init(&programs, finding->options, &nobody, &err) < 0)
		find(finding, VERDICT_MISSING, "%s", err.message);
	else
		find(finding, VERDICT_OK, "loaded and attached");
	programs_deinit(&programs);
}

/* A cause comes before its effects. */
static const struct {
	const char *subject;
	void (*probe)(struct finding *finding);
	bool precedes_recording; /* the others are slow, or only limit a recording */
} requirements[] = {
	{ "privileges", probe_privileges, true },
	{ "kernel", probe_kernel, false },
	{ "BTF", probe_btf, true },
	{ "/proc", probe_proc, true },
	{ "clock", probe_clock, true },
	{ "lockdown", probe_lockdown, true },
	{ "BPF", probe_bpf, true },
	{ "perf events", probe_perf_events, true },
	{ "timer samples", probe_timer, true },
	{ "kernel symbols", probe_kernel_symbols, false },
	{ "cgroups", probe_cgroups, false },
	{ "programs", probe_programs, false },
};

size_t requirements_count(void)
{
	return ARRAY_SIZE(requirements);
}

void requirements_probe(size_t index, const struct record_options *options, struct finding *out)
{
	out->options = options;
	out->subject = requirements[index].subject;
	requirements[index].probe(out);
}

int requirements_check(const struct record_options *options, struct cb_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(requirements); i++) {
		struct finding finding;

		if (!requirements[i].precedes_recording)
			continue;
		requirements_probe(i, options, &finding);
		if (finding.verdict == VERDICT_MISSING)
			return error_set(err, may_trace() ? -ENOTSUP : -EPERM, "%s", finding.text);
	}
	return 0;
}
