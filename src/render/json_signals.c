#include "render/json_signals.h"

#include "syscalls/signals.h"

static json_t *describe_sender(const struct signal_sender *sender)
{
	json_t *object = json_with_count(json_object(), "pid", sender->pid);

	if (!*sender->comm)
		return object;
	object = json_with(json_with_count(object, "tid", sender->tid), "comm",
			   json_text(sender->comm));
	return json_with_stack(object, sender->stack);
}

static json_t *describe_signal(struct report *report, const struct signal_row *row)
{
	json_t *object =
		json_pack("{ss ss sI sI so sI sI}", "signal", signal_name(row->info.number).text,
			  "action", signal_step_name(row->step), "pid", json_count(row->pid), "tid",
			  json_count(row->tid), "comm", json_text(row->comm), "count",
			  json_count(row->count), "time_ns", json_count(row->time_ns));
	uint64_t address;

	object =
		json_with_stack(object, row->stack ?: correlator_stacks(report->correlator)->empty);
	if (row->was_seen)
		object = json_with(
			object, "code",
			json_string(signal_code_name(row->info.number, row->info.code).text));
	if (signal_fault_address(&row->info, &address))
		object = json_with(object, "address",
				   json_sprintf("0x%llx", (unsigned long long)address));
	if (row->sender.pid)
		object = json_with(object, "sender", describe_sender(&row->sender));
	if (row->has_killed)
		object = json_with(object, "killed_by", json_string(row->cause.text));
	if (row->death.is_out_of_memory)
		object = json_with(object, "out_of_memory", json_true());
	if (row->death.memory_limit_bytes)
		object = json_with_count(object, "memory_limit_bytes",
					 row->death.memory_limit_bytes);
	return object;
}

void json_write_signals(struct report *report, struct json_writer *writer)
{
	json_write_array(writer, "signals");
	vec_for_each(row, &report->signals.sorted)
		json_write_item(writer, describe_signal(report, *row));
}
