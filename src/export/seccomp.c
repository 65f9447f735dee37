/*
 * An OCI seccomp profile. A container runtime sets the container up, loads the profile and then
 * runs the program, so the calls that matter are those after its filter, and its children's.
 */
#include <inttypes.h>
#include <jansson.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>

#include "analysis/call_traits.h"
#include "analysis/call_tree.h"
#include "base/numbers.h"
#include "base/text.h"
#include "export/export.h"

/*
 * Whether one run makes these is chance: it may be killed, get no signal, or never contend for a
 * lock. None of them reaches outside the process.
 */
static const char *const always_allowed[] = { "exit", "exit_group", "futex", "restart_syscall",
					      "rt_sigreturn" };

static const char *const architectures[ABI_COUNT] = {
	[ABI_X86_64] = "SCMP_ARCH_X86_64",
	[ABI_I386] = "SCMP_ARCH_X86",
	[ABI_ARM64] = "SCMP_ARCH_AARCH64",
	[ABI_ARM] = "SCMP_ARCH_ARM",
};

enum phase {
	PHASE_SET_UP,	/* of a runtime, before its filter */
	PHASE_UNKNOWN,	/* no runtime's filter was seen before it */
	PHASE_FILTERED, /* after a runtime's filter */
	PHASES
};

struct process_state {
	bool is_filtered;
	bool runs_program; /* it or an ancestor was seen to exec */
};

/* The first call of a syscall in a phase; a later one only if the first was refused. */
struct use {
	const struct stack *stack; /* NULL if there was none */
	const char *comm;
	uint64_t time_ns;
	uint32_t refusal; /* the errno that a filter gave it, or 0 */
};

struct syscall_uses {
	struct use in[PHASES];
};

struct seccomp {
	const struct stream_info *info;
	VEC(struct process_state) processes; /* by index */
	struct intern syscalls;		     /* by name */
	uint32_t abis[PHASES];		     /* a bit for each */
	uint64_t unnamed_calls;
	uint64_t skipped_hooks;
	struct call_tree tree;
	struct tree_path path;
};

static int on_thread_start(void *context, const struct traced_thread *thread, struct cb_error *err)
{
	struct seccomp *seccomp = context;
	const struct traced_process *process = thread->process;

	while (seccomp->processes.count <= process->index) {
		struct process_state state = {};

		if (seccomp->processes.count == process->index &&
		    process->parent_index != NO_PARENT)
			state = seccomp->processes.items[process->parent_index];
		if (!vec_push(&seccomp->processes, state))
			return error_no_memory(err);
	}
	return 0;
}

/* A program may load a filter of its own, and its calls before that still count. */
static bool is_runtime(const struct seccomp *seccomp, const struct traced_process *process)
{
	static const char *const prefixes[] = { "runc:[", "youki:[", "memfd:crun" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(process->comm, prefixes[i]))
			return true;
	return !strcmp(process->comm, "crun") || !strcmp(process->comm, "runc") ||
	       (seccomp->info->saw_start && !seccomp->processes.items[process->index].runs_program);
}

static bool loads_filter(const struct call *call, const char *name)
{
	bool is_seccomp = !strcmp(name, "seccomp") && call->args[0] == SECCOMP_SET_MODE_FILTER;
	bool is_prctl = !strcmp(name, "prctl") && call->args[0] == PR_SET_SECCOMP &&
			call->args[1] == SECCOMP_MODE_FILTER;

	/* libseccomp first probes for flags, with calls that have no program and fail. */
	return (is_seccomp || is_prctl) && call->args[2] && !call_error(call);
}

static int on_call_end(void *context, const struct call *call, struct cb_error *err)
{
	struct seccomp *seccomp = context;
	const struct traced_process *process = call->thread->process;
	struct process_state *state = &seccomp->processes.items[process->index];
	struct syscall_name name = syscall_name(call_as_made(call));
	enum phase phase = PHASE_FILTERED;

	if (!state->is_filtered)
		phase = is_runtime(seccomp, process) ? PHASE_SET_UP : PHASE_UNKNOWN;
	if (phase == PHASE_SET_UP && loads_filter(call, name.text))
		state->is_filtered = true;
	if (starts_with(name.text, "execve") && !call_error(call))
		state->runs_program = true;
	if (starts_with(name.text, "syscall_")) {
		seccomp->unnamed_calls += phase != PHASE_SET_UP;
		return 0;
	}

	struct syscall_uses *uses = intern(&seccomp->syscalls, name.text, strlen(name.text), NULL);
	uint32_t refusal = call->flags & ENTER_SEEN_AT_EXIT ? call_error(call) : 0;

	if (!uses)
		return error_no_memory(err);
	if (!uses->in[phase].stack || (uses->in[phase].refusal && !refusal))
		uses->in[phase] =
			(struct use){ call->stack, call->thread->comm, call->start_ns, refusal };
	seccomp->abis[phase] |= 1U << call->syscall.abi;
	return 0;
}

static void start(void *state, const struct export_job *job, struct consumer *consumers)
{
	struct seccomp *seccomp = state;

	seccomp->info = job->info;
	seccomp->syscalls.value_size = sizeof(struct syscall_uses);
	consumers[0] = (struct consumer){ seccomp, .thread_start = on_thread_start,
					  .call_end = on_call_end };
}

static int check_whole(const struct seccomp *seccomp, const struct export_job *job,
		       struct cb_error *err)
{
	const uint64_t *lost = correlator_totals(job->correlator)->lost;

	if (lost[LOST_CALLS] || lost[LOST_THREADS] || lost[LOST_TASK_EVENTS] || lost[LOST_RECORDS])
		return error_set(
			err, -ENODATA,
			"the recording lost calls or threads, so a profile might refuse a "
			"syscall that is needed: record again with a larger --buffer-size");
	if (job->damage)
		return error_set(err, -ENODATA,
				 "the recording is not whole, so a profile might "
				 "refuse a syscall that is needed");
	if (!seccomp->syscalls.values.count)
		return error_set(err, -ENODATA, "the recording has no Linux syscalls to allow");
	return 0;
}

/* The earliest phase whose calls are allowed. */
static enum phase choose_phase(const struct seccomp *seccomp, const struct export_job *job)
{
	if (!job->info->saw_start) {
		job->say("warning: the recording missed the start, so the profile lacks what only "
			 "starting needs; start `callboard record` before the container");
		return PHASE_UNKNOWN;
	}
	if (seccomp->abis[PHASE_FILTERED])
		return PHASE_FILTERED;
	job->say("warning: no container runtime loaded a seccomp filter in this recording, so the "
		 "profile allows every recorded call and no others; for an exact one, record a "
		 "container that has a profile, such as {\"defaultAction\": \"SCMP_ACT_ALLOW\"}");
	return PHASE_SET_UP;
}

static const struct use *first_use(const struct syscall_uses *uses, enum phase from)
{
	const struct use *first = NULL;

	for (const struct use *use = &uses->in[from]; use < &uses->in[PHASES]; use++)
		if (use->stack &&
		    (!first || (first->refusal && !use->refusal) ||
		     (first->refusal == use->refusal && use->time_ns < first->time_ns)))
			first = use;
	return first;
}

/* "redis-server: main > initServer > bind" */
static json_t *explain(struct seccomp *seccomp, const struct use *use)
{
	scoped(free) char *text = NULL;
	struct tree_node *leaf = NULL;
	size_t size;

	if (!use)
		return json_string("always allowed");
	if (!call_tree_enter_stack(&seccomp->tree, &leaf, use->stack) ||
	    !tree_path_set(&seccomp->path, leaf))
		return NULL;

	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	text_print(out, use->comm, NULL);
	vec_for_each(node, &seccomp->path.nodes) {
		fputs((*node)->parent ? " > " : ": ", out);
		text_print(out, (*node)->name, NULL);
	}
	return fclose(out) == 0 ? json_string(text) : NULL;
}

static bool is_always_allowed(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(always_allowed); i++)
		if (!strcmp(name, always_allowed[i]))
			return true;
	return false;
}

/*
 * A refused call passes no entry hook. But neither does one for which the kernel skipped our
 * program. If that has happened, only the errors that runtimes' filters give count as refusals.
 */
static uint32_t refusal_of(const struct seccomp *seccomp, const struct use *use)
{
	if (!use || (seccomp->skipped_hooks && use->refusal != EPERM && use->refusal != ENOSYS))
		return 0;
	return use->refusal;
}

/*
 * A call that the recorded container was refused stays refused, with the same errno: the C library
 * falls back from clone3 only after ENOSYS. Without --why the allowed names share the first rule.
 */
static bool add_rule(struct seccomp *seccomp, json_t *rules, const struct syscall_uses *uses,
		     enum phase from, bool explains)
{
	const char *name = intern_key(uses);
	const struct use *use = first_use(uses, from);
	uint32_t refusal = is_always_allowed(name) ? 0 : refusal_of(seccomp, use);

	if (!use && !is_always_allowed(name))
		return true;
	if (!explains && !refusal)
		return !json_array_append_new(json_object_get(json_array_get(rules, 0), "names"),
					      json_string(name));

	json_t *rule = json_pack("{s[s]ss}", "names", name, "action",
				 refusal ? "SCMP_ACT_ERRNO" : "SCMP_ACT_ALLOW");

	return !json_array_append_new(rules, rule) &&
	       (!refusal || !json_object_set_new(rule, "errnoRet", json_integer(refusal))) &&
	       (!explains || !json_object_set_new(rule, "comment", explain(seccomp, use)));
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(intern_key(*(void *const *)left), intern_key(*(void *const *)right));
}

static json_t *make_rules(struct seccomp *seccomp, enum phase from, bool explains)
{
	json_auto_t *rules = explains ? json_array()
				      : json_pack("[{s[]ss}]", "names", "action", "SCMP_ACT_ALLOW");
	scoped(vec) VEC(void *) sorted = {};

	for (size_t i = 0; i < ARRAY_SIZE(always_allowed); i++)
		if (!intern(&seccomp->syscalls, always_allowed[i], strlen(always_allowed[i]), NULL))
			return NULL;
	if (!vec_append(&sorted, seccomp->syscalls.values.items, seccomp->syscalls.values.count))
		return NULL;
	vec_sort(&sorted, compare_names);
	vec_for_each(uses, &sorted)
		if (!add_rule(seccomp, rules, *uses, from, explains))
			return NULL;
	return move(rules);
}

static json_t *make_architectures(const struct seccomp *seccomp, enum phase from)
{
	json_auto_t *names = json_array();
	uint32_t abis = 0;

	for (enum phase phase = from; phase < PHASES; phase++)
		abis |= seccomp->abis[phase];
	for (enum abi abi = ABI_UNKNOWN + 1; abi < ABI_COUNT; abi++)
		if (abis >> abi & 1 &&
		    json_array_append_new(names, json_string(architectures[abi])))
			return NULL;
	return move(names);
}

static int finish(void *state, const struct export_job *job, struct cb_error *err)
{
	struct seccomp *seccomp = state;

	TRY(check_whole(seccomp, job, err));
	seccomp->skipped_hooks = correlator_totals(job->correlator)->lost[LOST_SKIPPED_HOOKS];
	if (seccomp->skipped_hooks)
		job->say("warning: the kernel skipped %" PRIu64 " hooks, so a rare call may be "
			 "missing or seem refused; compare with the profile of a second recording",
			 seccomp->skipped_hooks);

	enum phase from = choose_phase(seccomp, job);
	json_auto_t *profile = json_pack("{sssoso}", "defaultAction", "SCMP_ACT_ERRNO",
					 "architectures", make_architectures(seccomp, from),
					 "syscalls", make_rules(seccomp, from, job->explains));

	if (!profile)
		return error_no_memory(err);
	if (seccomp->unnamed_calls)
		job->say("warning: %" PRIu64 " calls have numbers without a name, and a profile "
			 "cannot allow those",
			 seccomp->unnamed_calls);
	json_dumpf(profile, job->out, JSON_INDENT(2));
	fputc('\n', job->out);
	return 0;
}

static void deinit(void *state)
{
	struct seccomp *seccomp = state;

	vec_deinit(&seccomp->processes);
	intern_deinit(&seccomp->syscalls);
	call_tree_deinit(&seccomp->tree);
	vec_deinit(&seccomp->path.nodes);
}

const struct export_format export_seccomp = {
	.name = "seccomp",
	.summary = "an OCI profile that allows what a container used",
	.takes_why = true,
	.needs_counts = true,
	.needs_single_calls = true,
	.needs_every_call = true,
	.state_size = sizeof(struct seccomp),
	.start = start,
	.finish = finish,
	.deinit = deinit,
};
