#include "formats/perf/foreign/roles.h"

#include "base/text.h"

/* The kernel reports a preempted task with no state, or with a bit above all states. */
#define TASK_STATE_MASK 0xff

void roles_deinit(struct roles *roles)
{
	event_types_deinit(&roles->types);
	vec_deinit(&roles->by_attr);
}

static bool is_named(const struct tep_event *format, const char *system, const char *prefix)
{
	return format && !strcmp(format->system, system) && starts_with(format->name, prefix);
}

static struct role syscall_role(struct tep_event *format)
{
	/* The number is the first field, whichever of its names the kernel gave it. */
	const struct tep_format_field *number = format->format.fields;

	if (!number)
		return (struct role){ EVENT_SAMPLE };
	if (is_named(format, format->system, "sys_enter"))
		return (struct role){ EVENT_ENTER, number, number->next };
	return (struct role){ number->next ? EVENT_EXIT : EVENT_SAMPLE, number, number->next };
}

static struct role role_of(const struct roles *roles, const struct perf_attr *attr)
{
	struct tep_event *format = event_types_format(&roles->types, attr);
	/* With both kinds of syscall events, each call is there twice. */
	const char *syscalls = roles->has_raw_syscalls ? "raw_syscalls" : "syscalls";

	if (!(attr->fields.sample_type & PERF_SAMPLE_RAW))
		return (struct role){ EVENT_SAMPLE };
	if (is_named(format, syscalls, "sys_enter") || is_named(format, syscalls, "sys_exit"))
		return syscall_role(format);
	/* Without SWITCH records, nothing says when a thread came back. */
	if (is_named(format, "sched", "sched_switch") && roles->has_switch_records)
		return (struct role){ EVENT_SWITCH_OUT, NULL,
				      tep_find_field(format, "prev_state") };
	return (struct role){ EVENT_SAMPLE };
}

int roles_update(struct roles *roles, struct perf_metadata *metadata, struct cb_error *err)
{
	TRY(event_types_update(&roles->types, metadata, err));
	for (size_t i = roles->by_attr.count; i < metadata->attrs.count; i++) {
		const struct perf_attr *attr = metadata->attrs.items[i];

		roles->has_switch_records |= attr->fields.context_switch;
		roles->has_raw_syscalls |=
			is_named(event_types_format(&roles->types, attr), "raw_syscalls", "sys_");
	}
	while (roles->by_attr.count < metadata->attrs.count) {
		struct role role = role_of(roles, metadata->attrs.items[roles->by_attr.count]);

		if (!vec_push(&roles->by_attr, role))
			return error_no_memory(err);
	}
	return 0;
}

static uint64_t number_in(const struct tep_format_field *field, struct cursor raw, bool is_signed)
{
	if (!field)
		return 0;

	struct cursor in = field_bytes(field, raw);

	return take_number(&in, in.size, is_signed);
}

static void take_args(const struct tep_format_field *field, struct cursor raw, uint64_t *args)
{
	if (field && field->arraylen == SYSCALL_ARGS) {
		struct cursor in = field_bytes(field, raw);

		for (int i = 0; i < SYSCALL_ARGS; i++)
			args[i] = take_number(&in, in.size / SYSCALL_ARGS, false);
		return;
	}
	/* Newer kernels add copies of what the arguments point to. */
	for (int i = 0; i < SYSCALL_ARGS && field && !(field->flags & TEP_FIELD_IS_DYNAMIC); i++) {
		args[i] = number_in(field, raw, false);
		field = field->next;
	}
}

void role_decode(const struct role *role, enum abi abi, const struct perf_record *record,
		 const struct perf_sample *sample, struct event *out)
{
	const struct perf_event_attr *attr = &sample->attr->fields;
	struct cursor raw = part_cursor(sample->raw, record);
	struct syscall_id syscall = { abi, (int32_t)number_in(role->number, raw, true) };

	out->kind = role->kind;
	if (role->kind == EVENT_ENTER) {
		out->enter = (struct enter_event){ .syscall = syscall, .start_ns = out->time_ns };
		take_args(role->value, raw, out->enter.args);
	} else if (role->kind == EVENT_EXIT) {
		out->exit =
			(struct exit_event){ syscall, (int64_t)number_in(role->value, raw, true),
					     out->time_ns };
	} else if (role->kind == EVENT_SWITCH_OUT) {
		uint32_t state = number_in(role->value, raw, false) & TASK_STATE_MASK;

		out->switch_out =
			(struct switch_out_event){ .preempted = !state, .task_state = state };
	} else {
		out->sample = (struct sample_event){ sample->period, sample->attr->name };
		if (!(attr->sample_type & PERF_SAMPLE_PERIOD) && !attr->freq)
			out->sample.period = attr->sample_period;
	}
}
