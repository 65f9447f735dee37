#include "resolve/resolver.h"

#include "base/numbers.h"
#include "model/deaths.h"
#include "resolve/namer.h"
#include "resolve/opening.h"

/* A cache of chains that reaches its size is emptied. An entry takes up to 64 bytes. */
#define MAX_CHAINS_TO_READ MIB
#define MAX_CHAINS_TO_RECORD (64 * KIB)
/* A recorder's frames, at about 200 bytes each. */
#define MAX_FRAMES (64 * KIB)

struct resolver {
	struct resolver_options options;
	struct sink next;
	struct processes *processes;
	struct stacks *stacks;
	struct namer *namer; /* NULL for a stream that has its names */
	uint32_t epoch;	     /* the namer's, when `chains` was last emptied */
	uint32_t part;
	/* The stack of each chain that needs no further look, by a hash of what it depends on. */
	struct map chains;
	struct frame_list list;
	struct processes own_processes;
	struct stacks own_stacks;
};

/* ---- Names ---- */

static int send_frames_name(struct resolver *resolver, struct frame *frame,
			    const struct event *cause, struct cb_error *err)
{
	if (resolver->options.correlator || !frame->location_count ||
	    frame->sent_part == resolver->part)
		return 0;
	frame->sent_part = resolver->part;
	return send_name(&resolver->next, cause,
			 (struct name_event){ frame->module->id, frame->offset, frame->is_exact,
					      frame->locations, frame->location_count },
			 err);
}

/* A name from the source or from the namer. */
static int take_name(struct resolver *resolver, const struct event *event, struct cb_error *err)
{
	const struct name_event *name = &event->name;
	const struct module *module = processes_module(resolver->processes, &name->module);
	struct process *process = processes_find(resolver->processes, event->pid);

	if (!module)
		return error_no_memory(err);
	if (!name->location_count || (module->is_anonymous && !process))
		return 0;

	struct frame *before =
		stacks_frame(resolver->stacks, process, module, name->offset, name->is_exact);
	const struct source_location *old_name = before ? before->locations : NULL;
	struct frame *frame = before ? stacks_name(resolver->stacks, process, before, name) : NULL;

	if (!frame)
		return error_no_memory(err);
	if (frame != before)
		process->generation = ++resolver->processes->generations;
	if (frame->locations != old_name)
		frame->sent_part = 0;
	frame->lookup_epoch = before->lookup_epoch;
	return send_frames_name(resolver, frame, event, err);
}

/* ---- Chains ---- */

static int resolve_frame(struct resolver *resolver, const struct event *event,
			 struct process *process, uint64_t address, bool is_exact,
			 struct frame **out, struct cb_error *err)
{
	/* A call that ends its mapping returns to just past it. */
	const struct mapping *mapping = process_mapping(process, address - !is_exact);
	const struct module *module = mapping ? mapping->module : NULL;
	uint64_t offset = mapping ? mapping_offset(mapping, address) : address;

	*out = stacks_frame(resolver->stacks, process, module, offset, is_exact);
	if (*out && mapping && resolver->namer && (*out)->lookup_epoch != resolver->epoch) {
		(*out)->lookup_epoch = resolver->epoch;
		TRY(namer_name(resolver->namer,
			       &(struct wanted_frame){ event, mapping, offset, is_exact }, err));
		*out = stacks_frame(resolver->stacks, process, module, offset, is_exact);
	}
	return *out ? send_frames_name(resolver, *out, event, err) : error_no_memory(err);
}

/* Resolves an event's user addresses or, on top of the stack that those gave, the kernel's. */
static int resolve_anew(struct resolver *resolver, const struct event *event,
			struct process *process, const struct stack *user, uint64_t key,
			const struct stack **out, struct cb_error *err)
{
	const struct chain *chain = &event->chain;
	const uint64_t *addresses = user ? chain->kernel : chain->user;
	uint32_t count = user ? min_u64(chain->kernel_count, MAX_KERNEL_FRAMES)
			      : min_u64(chain->user_count, MAX_USER_FRAMES);
	bool keeps_stacks = resolver->options.correlator;

	for (uint32_t i = 0; i < count; i++) {
		struct frame *frame;

		TRY(resolve_frame(resolver, event, process, addresses[i],
				  i == 0 && (user || chain->leaf_is_exact), &frame, err));
		if (user)
			frame->kind = CODE_KERNEL;
		resolver->list.frames[i] = frame;
	}
	*out = keeps_stacks
		       ? stacks_intern(resolver->stacks, &resolver->list, count, chain->state, user)
		       : resolver->stacks->empty;
	if (resolver->chains.count >= (keeps_stacks ? MAX_CHAINS_TO_READ : MAX_CHAINS_TO_RECORD))
		map_deinit(&resolver->chains, NULL);
	return *out && map_put(&resolver->chains, key, (void *)*out) ? 0 : error_no_memory(err);
}

static int resolve_chain(struct resolver *resolver, struct event *event, struct cb_error *err)
{
	const struct chain *chain = &event->chain;
	struct process *process = event->thread->process;
	const struct stack *stack = resolver->stacks->empty;

	if (resolver->namer && resolver->epoch != namer_epoch(resolver->namer)) {
		resolver->epoch = namer_epoch(resolver->namer);
		map_deinit(&resolver->chains, NULL);
	}
	if (chain->user_count || chain->state != STACK_NOT_TAKEN) {
		uint64_t id = chain->user_id ?: hash_bytes(chain->user, chain->user_count * 8ULL);
		uint64_t key = hash_add(hash_add(0, id),
					process->generation << 16 | chain->user_count << 3 |
						chain->state << 1 | chain->leaf_is_exact);

		if (!(stack = map_get(&resolver->chains, key)))
			TRY(resolve_anew(resolver, event, process, NULL, key, &stack, err));
	}
	if (chain->kernel_count) {
		struct process *kernel = processes_find(resolver->processes, KERNEL_PID);
		const struct stack *user = stack;
		uint64_t key =
			hash_add(hash_add(hash_bytes(chain->kernel, chain->kernel_count * 8ULL),
					  user->index),
				 kernel ? kernel->generation : 0);

		if (!(stack = map_get(&resolver->chains, key)))
			TRY(resolve_anew(resolver, event, kernel, user, key, &stack, err));
	}
	event->stack = resolver->options.correlator ? stack : NULL;
	return 0;
}

/* ---- Events ---- */

static int pass_thread_event(struct resolver *resolver, const struct event *given,
			     struct cb_error *err)
{
	struct event event = *given;

	TRY(processes_thread(resolver->processes, given, &event.thread, err));
	if (resolver->namer && (event.snapshot || event.chain.kernel_count))
		TRY(namer_finish_chain(resolver->namer, &event, err));
	if (event.kind == EVENT_WAIT_NOTE && event.note.kind == NOTE_LOCK_NAME && resolver->namer) {
		TRY(namer_name_variable(resolver->namer, &event, err));
		if (!*event.note.text)
			return 0;
	}
	/* These two have a chain only for other readers, and again at the other end. */
	if (resolver->options.correlator &&
	    (event.kind == EVENT_SWITCH_IN || event.kind == EVENT_SPAN_BEGIN))
		event.stack = resolver->stacks->empty;
	else
		TRY(resolve_chain(resolver, &event, err));
	if (event.kind == EVENT_SIGNAL)
		death_follow(&event.thread->process->public.death, &event.signal);
	if (resolver->options.has_parts && !opening_follow(&event))
		return error_no_memory(err);
	return sink_write(&resolver->next, &event, err);
}

/* Drops every frame, to be named again when it is needed, and what only ended tasks had. */
static int forget_unused(struct resolver *resolver, struct cb_error *err)
{
	map_for_each(slot, &resolver->processes->by_tid) {
		struct process *process = ((struct thread *)slot->value)->process;

		map_deinit(&process->jit_frames[false], NULL);
		map_deinit(&process->jit_frames[true], NULL);
	}
	map_deinit(&resolver->chains, NULL);
	if (resolver->namer)
		namer_forget(resolver->namer);
	stacks_deinit(resolver->stacks);
	if (!processes_forget(resolver->processes))
		return error_no_memory(err);
	return stacks_init(resolver->stacks, err);
}

static int pass_other_event(struct resolver *resolver, const struct event *event,
			    struct cb_error *err)
{
	if (resolver->namer)
		TRY(namer_follow(resolver->namer, event, err));
	TRY(processes_apply(resolver->processes, event, err));
	if (resolver->options.has_parts && event->kind == EVENT_COMM && event->comm.is_exec)
		opening_follow_exec(processes_find_thread(resolver->processes, event->tid));
	if (event->kind == EVENT_TICK && !resolver->options.correlator &&
	    (frames_count(resolver->stacks) > MAX_FRAMES ||
	     processes_should_forget(resolver->processes)))
		TRY(forget_unused(resolver, err));
	return sink_write(&resolver->next, event, err);
}

static int write_event(void *context, const struct event *event, struct cb_error *err)
{
	if (event->kind == EVENT_NAME)
		return take_name(context, event, err);
	if (is_thread_event(event))
		return pass_thread_event(context, event, err);
	return pass_other_event(context, event, err);
}

struct sink resolver_sink(struct resolver *resolver)
{
	return (struct sink){ write_event, resolver };
}

/* ---- Parts ---- */

static int write_opening(void *context, const struct event *given, struct cb_error *err)
{
	struct resolver *resolver = context;
	struct event event = *given;

	if (event.thread)
		TRY(resolve_chain(resolver, &event, err));
	return sink_write(&resolver->next, &event, err);
}

int resolver_start_part(struct resolver *resolver, uint64_t time_ns, struct sink sink,
			struct cb_error *err)
{
	struct sink usual = resolver->next;

	resolver->part++;
	map_deinit(&resolver->chains, NULL);
	resolver->next = sink;

	int rc = opening_send(resolver->processes, time_ns,
			      &(struct sink){ write_opening, resolver }, err);

	resolver->next = usual;
	return rc;
}

const struct processes *resolver_processes(const struct resolver *resolver)
{
	return resolver->processes;
}

const struct event *resolver_open_call(const struct thread *thread)
{
	return opening_call(thread);
}

/* ---- The stage ---- */

int resolver_create(const struct stream_info *info, const struct resolver_options *options,
		    struct resolver **out, struct cb_error *err)
{
	scoped(resolver) struct resolver *resolver = calloc(1, sizeof(*resolver));

	if (!resolver)
		return error_no_memory(err);
	resolver->options = *options;
	resolver->part = 1;
	if (options->correlator) {
		correlator_lend_tables(options->correlator, &resolver->processes,
				       &resolver->stacks);
		resolver->next = correlator_sink(options->correlator);
	} else {
		resolver->processes = &resolver->own_processes;
		resolver->stacks = &resolver->own_stacks;
		resolver->stacks->keeps_jits_apart = true;
		TRY(stacks_init(resolver->stacks, err));
	}
	if (options->has_parts)
		resolver->processes->observer = opening_observer;

	const struct namer_options naming = { .is_live = options->is_live,
					      .save_binaries = !options->correlator &&
							       !options->saves_nothing };

	if (options->is_live || info->lacks_names)
		TRY(namer_create(&naming, info, resolver->processes, resolver_sink(resolver),
				 &resolver->namer, err));
	*out = move(resolver);
	return 0;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	namer_destroy(resolver->namer);
	map_deinit(&resolver->chains, NULL);
	processes_deinit(&resolver->own_processes);
	stacks_deinit(&resolver->own_stacks);
	free(resolver);
}

void resolver_send_to(struct resolver *resolver, struct sink next)
{
	resolver->next = next;
}
