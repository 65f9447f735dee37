#include "model/spans.h"

#include "base/numbers.h"

static int send(const struct span_stack *stack, struct event *event, const struct sink *sink,
		struct cb_error *err)
{
	uint64_t addresses[MAX_USER_FRAMES];
	size_t depth = stack->open.count;
	size_t count = min_u64(depth, MAX_USER_FRAMES);

	for (size_t i = 0; i < count; i++)
		addresses[i] = stack->open.items[depth - 1 - i].address;
	event->pid = stack->pid;
	event->tid = stack->tid;
	event->cpu = stack->cpu;
	event->chain = (struct chain){
		.user = addresses,
		.user_count = count,
		.state = count < depth ? STACK_INCOMPLETE : STACK_UNVERIFIED,
	};
	return sink_write(sink, event, err);
}

int span_begin(struct span_stack *stack, uint64_t address, uint64_t time_ns,
	       const struct sink *sink, struct cb_error *err)
{
	if (!vec_push(&stack->open, (struct open_span){ address, time_ns }))
		return error_no_memory(err);
	return send(stack, &(struct event){ .kind = EVENT_SPAN_BEGIN, .time_ns = time_ns }, sink,
		    err);
}

int span_end(struct span_stack *stack, bool is_finished, uint64_t time_ns, const struct sink *sink,
	     struct cb_error *err)
{
	struct open_span *span = &stack->open.items[stack->open.count - 1];
	uint64_t total_ns = time_ns - span->begin_ns;
	struct event event = {
		.kind = EVENT_SPAN_END,
		.time_ns = time_ns,
		.span = { span->begin_ns, total_ns - span->inner_ns, is_finished },
	};

	TRY(send(stack, &event, sink, err));
	if (--stack->open.count)
		span[-1].inner_ns += total_ns;
	return 0;
}
