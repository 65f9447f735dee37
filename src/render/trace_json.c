/* A call as a line of JSON. Building an object for each would not keep up with a live trace. */
#include "base/print.h"
#include "base/text.h"
#include "render/json_writer.h"
#include "render/trace.h"
#include "syscalls/evidence.h"
#include "syscalls/format.h"
#include "syscalls/signals.h"

static void print_key(FILE *out, const char *key)
{
	print_word(out, ",\"");
	print_word(out, key);
	print_word(out, "\":");
}

/* Nothing for NULL. */
static void print_text_member(FILE *out, const char *key, const char *text)
{
	if (!text)
		return;
	print_key(out, key);
	text_print_json(out, text);
}

static void print_number_member(FILE *out, const char *key, bool is_known, int64_t number)
{
	print_key(out, key);
	if (is_known)
		print_signed(out, number);
	else
		print_word(out, "null");
}

static void print_flag(FILE *out, const char *key, bool is_set)
{
	if (is_set) {
		print_key(out, key);
		print_word(out, "true");
	}
}

static bool print_args(struct trace *trace, const struct call *call)
{
	FILE *out = trace->options.out;

	print_word(out, ",\"args\":[");
	for (int i = 0; i != SYSCALL_ARGS && !call->lacks_entry; i++) {
		print_word(out, i ? "," : "");
		print_signed(out, call->args[i]);
	}
	putc_unlocked(']', out);
	if (call->lacks_entry)
		return true;
	if (!trace->scratch)
		trace->scratch = open_memstream(&trace->scratch_text, &trace->scratch_bytes);
	if (!trace->scratch)
		return false;
	rewind(trace->scratch);
	call_text_print_args(trace->scratch,
			     &(struct call_text){ call->syscall, call->args, call->details });
	putc_unlocked('\0', trace->scratch);
	if (fflush(trace->scratch) != 0)
		return false;
	print_text_member(out, "args_text", trace->scratch_text);
	return true;
}

static void print_outcome(FILE *out, const struct call *call)
{
	bool has_returned = call->ending == CALL_RETURNED;
	enum syscall_outcome outcome =
		has_returned ? syscall_outcome(call->syscall, call->ret) : OUTCOME_SUCCESS;

	print_number_member(out, "start_ns", true, json_count(call->start_ns));
	print_number_member(out, "duration_ns", true, json_count(call_duration_ns(call)));
	print_number_member(out, "ret", has_returned, call->ret);
	print_flag(out, "unfinished", !has_returned);
	print_flag(out, "interrupted", outcome == OUTCOME_RESTART);
	print_flag(out, "started_earlier", call->lacks_entry || call->flags & ENTER_BEFORE_ATTACH);
	if (outcome == OUTCOME_ERROR)
		print_text_member(out, "errno", errno_name((int)-call->ret).text);
}

static void print_frames(FILE *out, const struct stack *stack)
{
	print_word(out, ",\"stack\":[");
	for (uint32_t i = 0; i != stack->count; i++) {
		print_word(out, i ? "," : "");
		text_print_json(out, stack->frames[i]->name);
	}
	print_word(out, "],\"stack_complete\":");
	print_word(out, stack->state == STACK_COMPLETE ? "true" : "false");
}

int trace_print_json(struct trace *trace, const struct call *call, struct cb_error *err)
{
	FILE *out = trace->options.out;
	bool ok = true;

	print_word(out, "{\"pid\":");
	print_unsigned(out, call->thread->process->pid);
	print_number_member(out, "tid", true, call->thread->tid);
	if (call->goroutine)
		print_number_member(out, "goroutine", true, call->goroutine);
	print_text_member(out, "comm", call->thread->comm);
	print_text_member(out, "syscall", syscall_name(call->syscall).text);
	if (call->flags & (ENTER_RESUMED | ENTER_BY_SOCKETCALL))
		print_text_member(out, "via", syscall_name(call_as_made(call)).text);
	ok &= print_args(trace, call);
	print_outcome(out, call);

	int socket_error = call_socket_error(
		&(struct call_text){ call->syscall, call->args, call->details, call->ret });

	print_text_member(out, "socket_error", socket_error ? errno_name(socket_error).text : NULL);
	print_text_member(out, "path", syscall_path(call->syscall, call->details));
	print_text_member(out, "fd_name",
			  syscall_fd_name(call->syscall, call->args, call->details));
	print_frames(out, call->stack);
	print_word(out, "}\n");
	return ok ? 0 : error_no_memory(err);
}

void trace_print_signal_json(struct trace *trace, const struct signal *signal)
{
	const struct signal_sender *sender = &signal->sender;
	FILE *out = trace->options.out;
	uint64_t address;

	print_word(out, "{\"pid\":");
	print_unsigned(out, signal->thread->process->pid);
	print_number_member(out, "tid", true, signal->thread->tid);
	print_text_member(out, "comm", signal->thread->comm);
	print_text_member(out, "signal", signal_name(signal->info.number).text);
	print_text_member(out, "code",
			  signal_code_name(signal->info.number, signal->info.code).text);
	print_text_member(out, "action", signal_step_name(signal->step));
	print_number_member(out, "time_ns", true, json_count(signal->time_ns));
	if (signal_fault_address(&signal->info, &address))
		fprintf(out, ",\"address\":\"0x%llx\"", (unsigned long long)address);
	print_frames(out, signal->stack);
	if (sender->pid) {
		print_word(out, ",\"sender\":{\"pid\":");
		print_unsigned(out, sender->pid);
		if (*sender->comm) {
			print_number_member(out, "tid", true, sender->tid);
			print_text_member(out, "comm", sender->comm);
			print_frames(out, sender->stack);
		}
		putc_unlocked('}', out);
	}
	print_word(out, "}\n");
}

void trace_print_operation_json(struct trace *trace, const struct operation *operation)
{
	const struct operation_event *event = &operation->event;
	int error = operation_error(event->id, event->result);
	FILE *out = trace->options.out;

	print_word(out, "{\"pid\":");
	print_unsigned(out, operation->thread->process->pid);
	print_number_member(out, "tid", true, operation->thread->tid);
	print_text_member(out, "comm", operation->thread->comm);
	print_text_member(out, "operation", operation_name(event->id).text);
	print_text_member(out, "interface", operation_interface_name(event->id));
	print_number_member(out, "start_ns", true, json_count(event->start_ns));
	print_number_member(out, "duration_ns", operation_is_timed(event),
			    json_count(operation_duration_ns(event, operation->end_ns)));
	print_number_member(out, "ret", event->ending == OPERATION_COMPLETED, event->result);
	print_number_member(out, "bytes", true,
			    json_count(operation_bytes(event, OPERATION_READS | OPERATION_WRITES)));
	print_flag(out, "unfinished", event->ending == OPERATION_UNFINISHED);
	for (int bit = 0; bit < OPERATION_FLAGS; bit++)
		print_flag(out, operation_flag_name(bit), event->flags >> bit & 1);
	print_text_member(out, "errno", error ? errno_name(error).text : NULL);
	print_text_member(out, "path", details_find(event->details, DETAIL_ARG(1)));
	print_text_member(out, "fd_name", details_find(event->details, DETAIL_ARG(0)));
	print_frames(out, operation->stack);
	print_word(out, "}\n");
}
