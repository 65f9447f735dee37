#include "record/programs.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/memory_file.h"
#include "base/scoped.h"
#include "record/command.h"
#include "record/kernel.h"
#include "record/kernel_types.h"
#include "record/loading.h"
#include "record/operation_hooks.h"
#include "record/perf_events.h"
#include "record/plans.h"
#include "record/preempt_count.h"

#include <tracer.skel.h>

#define PREFERRED_RING_BYTES MIB
#define SUMS_BYTES (sizeof(struct sum_slot) * SUM_SETS * SUM_WAYS)

static uint64_t floor_power_of_two(uint64_t value)
{
	return 1ULL << (63 - __builtin_clzll(value | 1));
}

/* A ring has one lock, so CPUs share one only where their own would be small. */
static void size_rings(struct settings *settings, uint64_t total_bytes)
{
	uint64_t cpus = get_nprocs();

	if (!total_bytes)
		total_bytes = cpus > 4 ? 32 * MIB : 16 * MIB;
	settings->ring_count = floor_power_of_two(
		min_u64(min_u64(2 * cpus - 1, MAX_RINGS), total_bytes / PREFERRED_RING_BYTES));
	settings->ring_bytes =
		max_u64(floor_power_of_two(total_bytes / settings->ring_count), getpagesize());
	settings->wake_bytes =
		min_u64(MIB, (uint64_t)settings->ring_bytes * settings->ring_count / cpus / 16);
}

static enum target_kind target_of(const struct scope *scope)
{
	switch (scope->kind) {
	case SCOPE_COMMAND:
		return TARGET_ARMED;
	case SCOPE_PROCESSES:
		return scope->request.with_children ? TARGET_DESCENDANTS : TARGET_LISTED;
	case SCOPE_THREADS:
		return TARGET_LISTED;
	case SCOPE_ALL:
		return TARGET_ALL;
	default:
		return TARGET_CGROUP;
	}
}

/* A virtual machine may have room for 128 CPUs and run on 2. The list reads "0-3,8-11". */
static int highest_online_cpu(void)
{
	char list[4096];

	kernel_read_line("/sys/devices/system/cpu/online", list, sizeof(list));

	const char *last = list + strlen(list);

	while (last > list && last[-1] != '-' && last[-1] != ',')
		last--;
	return *last ? (int)strtol(last, NULL, 10) : -ENOENT;
}

static bool needs_readers(const struct record_options *options)
{
	char path[PATH_MAX];
	struct cb_error unused;

	return options->unwind != UNWIND_NONE &&
	       (!options->command || find_program(options->command[0], path, &unused) < 0 ||
		runtime_can_appear(path));
}

static uint32_t sample_hz_of(const struct record_options *options)
{
	if (options->no_samples)
		return 0;
	return options->sample_hz ?: options->sampled ? DEFAULT_SAMPLED_HZ : DEFAULT_SAMPLE_HZ;
}

static int fill_settings(struct settings *settings, const struct record_options *options,
			 const struct scope *scope, struct cb_error *err)
{
	static const enum walk_mode walks[] = {
		[UNWIND_KERNEL] = WALK_WITH_RULES,
		[UNWIND_USER] = WALK_COPY_ALL,
		[UNWIND_NONE] = WALK_NEVER,
	};
	int last_cpu = highest_online_cpu();
	struct stat pid_namespace;

	if (last_cpu < 0)
		return error_system(err, last_cpu, "count the CPUs (is /sys mounted?)");
	if (stat("/proc/self/ns/pid", &pid_namespace) < 0)
		return error_errno(err, "find our pid namespace (is /proc mounted?)");
	*settings = (struct settings){
		.slower_than_ns = options->filter.slower_than_ns,
		.newest_cgroup_id = scope->newest_cgroup_id,
		.target = target_of(scope),
		.walk = walks[options->unwind],
		.failed_only = options->filter.failed_only,
		.summary = options->summary,
		.follows_switches = record_has_switches(options),
		.lacks_call_hooks = options->sampled,
		.sample_period_ns = NS_PER_S / max_u64(sample_hz_of(options), 1),
		.counts_work = is_debugging(),
		.own_pid = getpid(),
		.pid_namespace = pid_namespace.st_ino,
		.cgroup_hierarchy = scope->tree.hierarchy,
		.cgroup_controller = scope->tree.controller,
		.page_shift = __builtin_ctz(getpagesize()),
		.cpu_count = last_cpu + 1,
		.runtimes = needs_readers(options) ? ~0ULL : 0,
	};
	size_rings(settings, options->buffer_bytes);
	/* In a shared ring, another CPU's records would often overtake a deferred entry. */
	settings->defers_entries = settings->follows_switches && !options->sampled &&
				   settings->ring_count >= settings->cpu_count;
	plans_fill(settings, options);
	return 0;
}

/* --sampled has programs of its own on the timer and the scheduler, and none on the syscalls. */
static void choose_sampled(struct tracer *skeleton, bool is_sampled)
{
	struct bpf_program *const own[] = { skeleton->progs.on_sampled_timer,
					    skeleton->progs.on_sampled_switch,
					    skeleton->progs.on_sampled_waking };
	struct bpf_program *const replaced[] = { skeleton->progs.on_enter, skeleton->progs.on_exit,
						 skeleton->progs.on_timer,
						 skeleton->progs.on_switch,
						 skeleton->progs.on_waking };

	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		bpf_program__set_autoload(own[i], is_sampled);
	for (size_t i = 0; is_sampled && i < ARRAY_SIZE(replaced); i++)
		bpf_program__set_autoload(replaced[i], false);
}

static int lacks(const char *feature, struct cb_error *err)
{
	return error_set(err, -ENOTSUP, "this kernel lacks %s: boot Linux 6.1 or later", feature);
}

static int describe_kernel(struct tracer *skeleton, FILE *types, struct cb_error *err)
{
	scoped(btf) struct btf *kernel = btf__load_vmlinux_btf();

	if (!kernel)
		return lacks("BTF", err);
	if (skeleton->rodata->settings.follows_switches)
		preempt_count_describe(kernel, &skeleton->rodata->settings);
	return kernel_types_write(kernel, bpf_object__btf(skeleton->obj), types, err);
}

static int load(struct tracer *skeleton, const struct record_options *options, struct cb_error *err)
{
	const struct settings *settings = &skeleton->rodata->settings;
	struct bpf_program *const for_waits[] = {
		skeleton->progs.on_switch,	skeleton->progs.on_waking,
		skeleton->progs.on_softirq,	skeleton->progs.on_softirq_raise,
		skeleton->progs.on_hrtimer,	skeleton->progs.on_hrtimer_end,
		skeleton->progs.on_major_fault,
	};
	bool walks_senders =
		settings->walk != WALK_NEVER &&
		(options->filter.by_name || syscall_filter_needs_calls(&options->filter) ||
		 settings->summary || settings->lacks_call_hooks);

	bpf_map__set_max_entries(skeleton->maps.scratches,
				 settings->cpu_count * SCRATCHES_PER_CPU + 1);
	bpf_map__set_max_entries(skeleton->maps.memos, settings->cpu_count);
	bpf_map__set_max_entries(skeleton->maps.sums, settings->summary ? SUM_SETS * SUM_WAYS : 1);
	bpf_program__set_autoload(skeleton->progs.on_timer, !options->no_samples);
	for (size_t i = 0; i < ARRAY_SIZE(for_waits); i++)
		bpf_program__set_autoload(for_waits[i], settings->follows_switches);
	choose_sampled(skeleton, options->sampled);
	bpf_program__set_autoload(skeleton->progs.visit_task,
				  settings->target != TARGET_ARMED || options->sampled ||
					  settings->summary || settings->slower_than_ns);
	bpf_program__set_autoload(skeleton->progs.on_signal_sent, !walks_senders);
	bpf_program__set_autoload(skeleton->progs.on_signal_sent_walking, walks_senders);
	operation_hooks_plan(skeleton, options);

	int rc = load_without_modules(skeleton->skeleton, err);
	const char *missing = rc < 0 ? kernel_missing_feature() : NULL;

	if (missing)
		return lacks(missing, err);
	if (rc < 0)
		return error_set(
			err, rc,
			"the kernel refused the BPF programs (%s); CALLBOARD_DEBUG=1 shows why",
			error_describe(rc));
	return 0;
}

static int create_rings(struct programs *programs, struct cb_error *err)
{
	const struct settings *settings = &programs->skeleton->rodata->settings;

	if (!vec_reserve(&programs->rings, settings->ring_count))
		return error_no_memory(err);
	for (uint32_t i = 0; i < settings->ring_count; i++)
		TRY(ring_init(&programs->rings.items[programs->rings.count++], settings->ring_bytes,
			      err));

	/* One batch, because each update of a map of maps waits for an RCU grace period. */
	uint32_t count = settings->ring_count;
	uint32_t indexes[MAX_RINGS];
	int fds[MAX_RINGS];

	for (uint32_t i = 0; i < count; i++) {
		indexes[i] = i;
		fds[i] = programs->rings.items[i].fd;
	}
	if (bpf_map_update_batch(bpf_map__fd(programs->skeleton->maps.rings), indexes, fds, &count,
				 NULL) < 0)
		return error_errno(err, "register the ring buffers");
	return 0;
}

static int map_sums(struct programs *programs, struct cb_error *err)
{
	void *sums = mmap(NULL, SUMS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			  bpf_map__fd(programs->skeleton->maps.sums), 0);

	if (sums == MAP_FAILED)
		return error_errno(err, "map the table of sums");
	programs->sums = sums;
	return 0;
}

static int list_targets(struct programs *programs, const struct scope *scope, struct cb_error *err)
{
	int targets = bpf_map__fd(programs->skeleton->maps.targets);

	if (scope->threads.count > MAX_TARGETS / 2)
		return error_set(err, -E2BIG,
				 "at most %d ids can be given; name their cgroup instead",
				 MAX_TARGETS / 2);
	vec_for_each(thread, &scope->threads) {
		uint64_t process_key = TARGET_PROCESS(thread->pid);
		uint64_t thread_key = TARGET_THREAD(thread->tid);
		uint32_t others = thread->tid ? TASK_MUTED : TASK_TRACED;
		uint32_t traced = TASK_TRACED;

		if (bpf_map_update_elem(targets, &process_key, &others, BPF_ANY) < 0 ||
		    (thread->tid &&
		     bpf_map_update_elem(targets, &thread_key, &traced, BPF_ANY) < 0))
			return error_errno(err, "name process %u to the kernel", thread->pid);
	}
	return 0;
}

/* One counter per CPU, and not per thread: those never fire in a process that lives for less. */
static int count_on_cpu(struct programs *programs, struct bpf_program *program, uint64_t counter,
			uint64_t period, int cpu, struct cb_error *err)
{
	struct perf_event_attr attr = {
		.config = counter,
		.sample_period = period,
		.exclude_idle = true,
	};
	scoped(fd) int fd = perf_event_on_cpu(&attr, cpu, err);

	if (fd < 0)
		return fd == -ENODEV ? 0 : fd;
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) < 0)
		return error_errno(err, "attach to a counter of CPU %d", cpu);
	return hooks_add(&programs->hooks, move_fd(fd), err);
}

static int start_counters(struct programs *programs, struct cb_error *err)
{
	struct tracer *skeleton = programs->skeleton;
	const struct settings *settings = &skeleton->rodata->settings;

	for (int cpu = 0; cpu < (int)settings->cpu_count; cpu++) {
		if (programs->sample_hz)
			TRY(count_on_cpu(
				programs,
				settings->lacks_call_hooks ? skeleton->progs.on_sampled_timer
							   : skeleton->progs.on_timer,
				PERF_COUNT_SW_CPU_CLOCK, NS_PER_S / programs->sample_hz, cpu, err));
		if (settings->follows_switches)
			TRY(count_on_cpu(programs, skeleton->progs.on_major_fault,
					 PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1, cpu, err));
	}
	return 0;
}

/* The task iterator is no hook: it runs only when we read it, also after the others have gone. */
static int attach(struct programs *programs, struct cb_error *err)
{
	struct tracer *skeleton = programs->skeleton;
	struct bpf_program *program;

	bpf_object__for_each_program(program, skeleton->obj) {
		if (!bpf_program__autoload(program) ||
		    bpf_program__expected_attach_type(program) != BPF_TRACE_RAW_TP)
			continue;

		int fd = bpf_raw_tracepoint_open(NULL, bpf_program__fd(program));

		if (fd < 0)
			return error_errno(err, "attach to %s", bpf_program__section_name(program));
		TRY(hooks_add(&programs->hooks, fd, err));
		bpf_program__set_autoattach(program, false);
	}
	return tracer__attach(skeleton) < 0 ? error_errno(err, "attach the task iterator") : 0;
}

static int print_debug(enum libbpf_print_level level, const char *format, va_list args)
{
	return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, args);
}

int programs_init(struct programs *programs, const struct record_options *options,
		  const struct scope *scope, struct cb_error *err)
{
	programs->options = options;
	libbpf_set_print(is_debugging() ? print_debug : NULL);

	scoped(file) FILE *types = NULL;
	char types_path[32];

	TRY(memory_file_open("kernel-types", &types, err));
	snprintf(types_path, sizeof(types_path), "/proc/self/fd/%d", fileno(types));

	/* libbpf reads that file only when it loads. */
	LIBBPF_OPTS(bpf_object_open_opts, open_options, .btf_custom_path = types_path);
	struct tracer *skeleton = programs->skeleton = tracer__open_opts(&open_options);

	if (!skeleton)
		return error_errno(err, "open the BPF programs");
	TRY(fill_settings(&skeleton->rodata->settings, options, scope, err));
	TRY(describe_kernel(skeleton, types, err));
	TRY(load(skeleton, options, err));
	programs->shared = &skeleton->bss->shared;
	programs->shared->cgroup_id = scope->cgroup_id;
	TRY(create_rings(programs, err));
	TRY(list_targets(programs, scope, err));
	if (options->summary)
		TRY(map_sums(programs, err));
	TRY(attach(programs, err));
	TRY(operation_hooks_attach(skeleton, &programs->hooks, err));
	programs->sample_hz = sample_hz_of(options);
	TRY(start_counters(programs, err));
	return hooks_isolate(&programs->hooks, err);
}

int programs_init_for_replay(struct programs *programs, const struct record_options *options,
			     struct cb_error *err)
{
	programs->options = options;
	programs->sample_hz = sample_hz_of(options);
	programs->shared = calloc(1, sizeof(*programs->shared));
	programs->sums =
		mmap(NULL, SUMS_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return programs->shared && programs->sums != MAP_FAILED ? 0 : error_no_memory(err);
}

void programs_deinit(struct programs *programs)
{
	hooks_deinit(&programs->hooks);
	if (!programs->skeleton)
		free(programs->shared);
	if (programs->sums)
		munmap(programs->sums, SUMS_BYTES);
	tracer__destroy(programs->skeleton);
	vec_for_each(ring, &programs->rings)
		ring_deinit(ring);
	vec_deinit(&programs->rings);
	*programs = (struct programs){};
}

void programs_set_phase(struct programs *programs, enum phase phase)
{
	__atomic_store_n(&programs->shared->phase, phase, __ATOMIC_SEQ_CST);
	if (phase == PHASE_ENDED)
		hooks_detach(&programs->hooks);
}

static void set_layout(void *context, uint32_t pid, const struct runtime_layout *layout)
{
	struct programs *programs = context;
	int map = bpf_map__fd(programs->skeleton->maps.runtimes);

	if (!layout)
		bpf_map_delete_elem(map, &pid);
	else if (bpf_map_update_elem(map, &pid, layout, BPF_ANY) == 0 &&
		 !programs->shared->has_runtimes)
		__atomic_store_n(&programs->shared->has_runtimes, true, __ATOMIC_RELAXED);
}

static void forget_sent(void *context, uint64_t id)
{
	struct programs *programs = context;

	__atomic_store_n(&programs->shared->sent[id % SENT_SLOTS], 0, __ATOMIC_RELAXED);
}

struct runtimes_kernel programs_for_runtimes(struct programs *programs)
{
	return (struct runtimes_kernel){ programs, set_layout, forget_sent };
}

int programs_new_roots_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->skeleton->maps.new_roots);
}

int programs_arm(struct programs *programs, int pidfd, struct cb_error *err)
{
	struct traced_task task = { .mode = TASK_ARMED, .runs_our_code = true };

	if (bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.traced_tasks), &pidfd, &task,
				BPF_ANY) < 0)
		return error_errno(err, "name the command to the kernel");
	return 0;
}

/* Epochs have 15 bits in the kernel's cache. */
static void forget_verdicts(struct shared *shared)
{
	__atomic_store_n(&shared->verdict_epoch, (shared->verdict_epoch + 1) % 32768,
			 __ATOMIC_SEQ_CST);
}

void programs_accept_cgroup(struct programs *programs, uint64_t id)
{
	programs->shared->cgroup_id = id;
	forget_verdicts(programs->shared);
}

void programs_reject_cgroup(struct programs *programs, uint64_t id)
{
	uint32_t unused = 0;

	/* If the map is full, the cgroup's records go on reaching us, and we go on dropping them.
	 */
	bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.rejected_cgroups), &id, &unused,
			    BPF_ANY);
	forget_verdicts(programs->shared);
}

int programs_open_iterator(struct programs *programs, struct cb_error *err)
{
	int fd = bpf_iter_create(bpf_link__fd(programs->skeleton->links.visit_task));

	return fd < 0 ? error_errno(err, "list the tasks") : fd;
}

uint64_t programs_skipped(const struct programs *programs)
{
	struct bpf_program *program;
	uint64_t skipped =
		__atomic_load_n(&programs->skeleton->bss->refused_lookups, __ATOMIC_RELAXED);

	bpf_object__for_each_program(program, programs->skeleton->obj) {
		struct bpf_prog_info info = {};
		uint32_t size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			skipped += info.recursion_misses;
	}
	return skipped;
}
