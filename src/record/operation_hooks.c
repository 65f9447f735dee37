#include "record/operation_hooks.h"

#include <bpf/bpf.h>

#include "base/numbers.h"
#include "syscalls/operations.h"
#include "syscalls/syscalls.h"

#include <tracer.skel.h>

static void plan_aio(struct tracer *skeleton, bool is_compat)
{
	static const char *const names[] = { "io_submit", "io_getevents", "io_pgetevents",
					     "io_pgetevents_time64" };
	enum abi abi = is_compat ? abi_compat(ABI_NATIVE) : ABI_NATIVE;

	skeleton->rodata->operation_settings.io_submit[is_compat] = syscall_number(abi, names[0]);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		int32_t number = syscall_number(abi, names[i]);

		if (number >= 0)
			skeleton->rodata->settings.plans[is_compat][number].flags |= PLAN_AIO;
	}
}

void operation_hooks_plan(struct tracer *skeleton, const struct record_options *options)
{
	bool has_calls = !options->summary && !skeleton->rodata->settings.lacks_call_hooks;
	bool has_io_uring =
		has_calls && filter_keeps_interface(&options->filter, INTERFACE_IO_URING);
	struct bpf_program *const programs[] = {
		skeleton->progs.on_submit,    skeleton->progs.on_complete_by_value,
		skeleton->progs.on_complete,  skeleton->progs.on_overflow,
		skeleton->progs.on_hand_over,
	};

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		bpf_program__set_autoload(programs[i], has_io_uring);
	for (int opcode = 0; opcode < OPCODES; opcode++)
		skeleton->rodata->operation_settings.io_uring_traits[opcode] =
			operation_traits((struct operation_id){ INTERFACE_IO_URING, opcode });
	if (has_calls && filter_keeps_interface(&options->filter, INTERFACE_AIO)) {
		plan_aio(skeleton, false);
		plan_aio(skeleton, true);
	}
}

int operation_hooks_attach(struct tracer *skeleton, struct hooks *hooks, struct cb_error *err)
{
	/* The first of each pair that the kernel accepts. Submissions last, so that all complete.
	 */
	const struct choice {
		const char *tracepoint;
		struct bpf_program *program;
	} choices[][2] = {
		{ { "io_uring_complete", skeleton->progs.on_complete_by_value },
		  { "io_uring_complete", skeleton->progs.on_complete } },
		{ { "io_uring_cqe_overflow", skeleton->progs.on_overflow } },
		{ { "io_uring_queue_async_work", skeleton->progs.on_hand_over } },
		{ { "io_uring_submit_req", skeleton->progs.on_submit },
		  { "io_uring_submit_sqe", skeleton->progs.on_submit } },
	};

	if (!bpf_program__autoload(skeleton->progs.on_submit))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		int fd = -ENOENT;

		for (size_t j = 0; fd < 0 && j < 2 && choices[i][j].program; j++)
			fd = bpf_raw_tracepoint_open(choices[i][j].tracepoint,
						     bpf_program__fd(choices[i][j].program));
		if (fd == -ENOENT)
			continue;
		if (fd < 0)
			return error_system(err, fd, "attach to %s", choices[i]->tracepoint);
		TRY(hooks_add(hooks, fd, err));
	}
	return 0;
}
