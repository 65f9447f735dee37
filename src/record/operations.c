#include "record/operations.h"

#include "base/numbers.h"
#include "base/scoped.h"

#define MAX_PENDING (1 << 20)
#define MAX_CANDIDATES 16 /* that are tried for a completion which has only its user_data */

enum list {
	OF_SUBMITTER,
	OF_USER_DATA,
	LISTS
};

struct pending {
	struct pending *previous[LISTS], *next[LISTS];
	struct submitter *submitter;
	struct definition *stack; /* NULL once its code has been replaced */
	uint64_t request;
	uint64_t user_key;
	bool is_silent;
	struct operation_event operation;
	char details[];
};

struct submitter {
	uint32_t pid;
	uint32_t tid;
	uint64_t ring; /* the last that it submitted to */
	struct pending *first;
	bool is_in_link;       /* its next operation waits for its last */
	bool link_changes_fds; /* so a descriptor may stand for another file when that starts */
};

static void push(struct pending **first, struct pending *pending, enum list list)
{
	pending->previous[list] = NULL;
	pending->next[list] = *first;
	if (*first)
		(*first)->previous[list] = pending;
	*first = pending;
}

/* Returns whether it was the first. */
static bool detach(struct pending *pending, enum list list)
{
	struct pending *previous = pending->previous[list], *next = pending->next[list];

	if (previous)
		previous->next[list] = next;
	if (next)
		next->previous[list] = previous;
	return !previous;
}

static void pending_destroy(void *value)
{
	struct pending *pending = value;

	definition_release(pending->stack);
	free(pending);
}

void operations_deinit(struct operations *operations)
{
	map_deinit(&operations->by_request, pending_destroy);
	map_deinit(&operations->by_user_data, NULL);
	map_deinit(&operations->submitters, free);
	map_deinit(&operations->ring_users, free);
}

static void forget(struct operations *operations, struct pending *pending)
{
	map_remove(&operations->by_request, pending->request);
	if (detach(pending, OF_SUBMITTER))
		pending->submitter->first = pending->next[OF_SUBMITTER];
	if (pending->user_key && detach(pending, OF_USER_DATA)) {
		if (pending->next[OF_USER_DATA])
			map_probe(&operations->by_user_data, pending->user_key)->value =
				pending->next[OF_USER_DATA];
		else
			map_remove(&operations->by_user_data, pending->user_key);
	}
	pending_destroy(pending);
}

/* The event has its thread and time, its chain and its operation. */
static int emit(struct operations *operations, struct event *event, struct cb_error *err)
{
	const struct operation_event *operation = &event->operation;

	event->kind = EVENT_OPERATION;
	if (!filter_keeps_operation(operations->filter, operation->id, operation->details,
				    operation->result,
				    operation_duration_ns(operation, event->time_ns)))
		return 0;
	return sink_write(operations->sink, event, err);
}

static int emit_pending(struct operations *operations, const struct pending *pending, uint32_t cpu,
			uint64_t time_ns, struct cb_error *err)
{
	struct event event = { .cpu = cpu,
			       .pid = pending->submitter->pid,
			       .tid = pending->submitter->tid,
			       .time_ns = time_ns,
			       .chain.state = STACK_INCOMPLETE,
			       .operation = pending->operation };

	if (pending->stack)
		event.chain = definition_chain(pending->stack);
	return emit(operations, &event, err);
}

static int give_up(struct operations *operations, struct pending *pending,
		   enum operation_ending ending, uint64_t time_ns, struct cb_error *err)
{
	pending->operation.ending = pending->is_silent ? OPERATION_SILENT : ending;
	pending->operation.result = 0;

	int rc = emit_pending(operations, pending, 0, time_ns, err);

	forget(operations, pending);
	return rc;
}

/* ---- Submissions ---- */

static uint64_t user_key(const struct operation_record *record)
{
	return hash_add(hash_add(0, record->ring), record->user_data) | 1;
}

static struct submitter *find_submitter(struct operations *operations,
					const struct operation_record *record)
{
	uint32_t tid = record->header.tid;
	struct submitter *submitter =
		map_get_or_add(&operations->submitters, tid, sizeof(*submitter));

	if (!submitter || submitter->ring == record->ring)
		return submitter;
	submitter->pid = record->header.pid;
	submitter->tid = tid;
	if (record->interface != INTERFACE_IO_URING)
		return submitter;
	submitter->ring = record->ring;

	uint32_t *user = map_get_or_add(&operations->ring_users, record->ring, sizeof(*user));

	if (user)
		*user = tid;
	return user ? submitter : NULL;
}

static uint8_t flags_of(const struct operation_record *record, const struct submitter *submitter)
{
	return (record->flags & SUBMITTED_FIXED ? OPERATION_FIXED_FILE : 0) |
	       (record->flags & SUBMITTED_BY_POLLER ? OPERATION_BY_POLLER : 0) |
	       (submitter->is_in_link ? OPERATION_LINKED : 0);
}

static int count_lost(struct operations *operations, uint64_t time_ns, struct cb_error *err)
{
	struct event lost = { EVENT_LOST, .time_ns = time_ns, .lost = { LOST_OPERATIONS, 1 } };

	return sink_write(operations->sink, &lost, err);
}

int operations_submit(struct operations *operations, const struct operation_record *record,
		      struct definition *stack, struct details details, struct cb_error *err)
{
	struct pending *former = map_get(&operations->by_request, record->request);
	struct submitter *submitter = find_submitter(operations, record);
	struct operation_id id = { record->interface, record->opcode };
	uint64_t time_ns = record->header.time_ns;

	if (!submitter)
		return error_no_memory(err);
	/* The kernel uses a request again only once it has ended. */
	if (former)
		TRY(give_up(operations, former, OPERATION_END_MISSED, time_ns, err));
	if (operations->by_request.count == MAX_PENDING)
		return count_lost(operations, time_ns, err);
	if (submitter->link_changes_fds && operation_traits(id) & OPERATION_HAS_FD)
		details.bytes = 0;

	struct pending *pending = malloc(sizeof(*pending) + details.bytes);

	if (!pending || !map_put(&operations->by_request, record->request, pending)) {
		free(pending);
		return error_no_memory(err);
	}
	*pending = (struct pending){
		.submitter = submitter,
		.request = record->request,
		.is_silent = record->flags & SUBMITTED_SILENT,
		.operation = { .id = id,
			       .flags = flags_of(record, submitter),
			       .start_ns = time_ns,
			       .waiter_tid = submitter->tid,
			       .details = { pending->details, details.bytes } },
	};
	if (details.bytes)
		memcpy(pending->details, details.items, details.bytes);
	definition_hold(&pending->stack, stack);
	push(&submitter->first, pending, OF_SUBMITTER);
	submitter->is_in_link = record->flags & SUBMITTED_LINKED;
	submitter->link_changes_fds =
		submitter->is_in_link &&
		(submitter->link_changes_fds || operation_traits(id) & OPERATION_CHANGES_FDS);
	if (id.interface != INTERFACE_IO_URING)
		return 0;

	uint64_t key = user_key(record);
	struct pending *first = map_get(&operations->by_user_data, key);

	if (!map_put(&operations->by_user_data, key, pending))
		return error_no_memory(err);
	pending->user_key = key;
	push(&first, pending, OF_USER_DATA);
	return 0;
}

/* ---- Completions ---- */

/* A multishot completion and an overflowed one name no request. NULL unless just one fits. */
static struct pending *find_by_user_data(struct operations *operations,
					 const struct operation_record *record)
{
	struct pending *at = map_get(&operations->by_user_data, user_key(record)), *found = NULL;

	for (int i = 0; at && i < MAX_CANDIDATES; i++, at = at->next[OF_USER_DATA]) {
		if (record->flags & COMPLETED_WITH_MORE &&
		    !(operation_traits(at->operation.id) & OPERATION_REPEATS))
			continue;
		if (found)
			return NULL;
		found = at;
	}
	return at ? NULL : found;
}

/* It was submitted before we attached, the kernel refused it at once, or another ring sent it. */
static int emit_unpaired(struct operations *operations, const struct operation_record *record,
			 struct cb_error *err)
{
	const struct record_header *header = &record->header;
	const uint32_t *user = map_get(&operations->ring_users, record->ring);
	const struct submitter *submitter = user ? map_get(&operations->submitters, *user) : NULL;
	struct event event = { .cpu = header->cpu,
			       .pid = submitter ? submitter->pid : header->pid,
			       .tid = submitter ? submitter->tid : header->tid,
			       .time_ns = header->time_ns,
			       .operation = { .id = { record->interface, record->opcode },
					      .flags = OPERATION_LACKS_SUBMISSION,
					      .start_ns = header->time_ns,
					      .result = record->result } };

	/* Without a thread: that has ended, and its operations were reported as unfinished. */
	event.operation.waiter_tid = event.tid;
	return event.tid ? emit(operations, &event, err) : 0;
}

static int complete(struct operations *operations, struct pending *pending,
		    const struct operation_record *record, struct cb_error *err)
{
	struct operation_event *operation = &pending->operation;
	bool goes_on = record->flags & COMPLETED_WITH_MORE &&
		       operation_traits(operation->id) & OPERATION_REPEATS;

	operation->result = record->result;
	operation->flags |= goes_on ? OPERATION_MULTISHOT : 0;
	operation->waiter_tid = record->header.tid ?: operation->waiter_tid;

	int rc = emit_pending(operations, pending, record->header.cpu, record->header.time_ns, err);

	if (goes_on)
		operation->start_ns = record->header.time_ns;
	else
		forget(operations, pending);
	return rc;
}

int operations_advance(struct operations *operations, const struct operation_record *record,
		       struct cb_error *err)
{
	struct pending *pending = record->request
					  ? map_get(&operations->by_request, record->request)
					  : find_by_user_data(operations, record);

	if (record->step != STEP_COMPLETED) {
		if (pending && record->step == STEP_WITHDRAWN)
			forget(operations, pending);
		else if (pending)
			pending->operation.flags |= OPERATION_ON_WORKER;
		return 0;
	}
	/* The request has been used again, for a submission that we did not see. */
	if (pending && pending->user_key && pending->user_key != user_key(record))
		TRY(give_up(operations, move(pending), OPERATION_END_MISSED, record->header.time_ns,
			    err));
	return pending ? complete(operations, pending, record, err)
		       : emit_unpaired(operations, record, err);
}

/* ---- Threads and mappings ---- */

static int give_up_all(struct operations *operations, struct submitter *submitter, uint64_t time_ns,
		       struct cb_error *err)
{
	struct pending *last = submitter->first;

	while (last && last->next[OF_SUBMITTER])
		last = last->next[OF_SUBMITTER];
	/* In the order of their submission. */
	for (struct pending *previous; last; last = previous) {
		previous = last->previous[OF_SUBMITTER];
		TRY(give_up(operations, last, OPERATION_UNFINISHED, time_ns, err));
	}
	return 0;
}

int operations_end_thread(struct operations *operations, uint32_t tid, uint64_t time_ns,
			  struct cb_error *err)
{
	struct submitter *submitter = map_get(&operations->submitters, tid);

	if (!submitter)
		return 0;
	TRY(give_up_all(operations, submitter, time_ns, err));
	free(map_remove(&operations->submitters, tid));
	return 0;
}

int operations_end_all(struct operations *operations, uint64_t time_ns, struct cb_error *err)
{
	map_for_each(slot, &operations->submitters)
		TRY(give_up_all(operations, slot->value, time_ns, err));
	return 0;
}

static bool has_frame_in(const struct definition *stack, const struct mmap_event *mapping)
{
	struct chain chain = definition_chain(stack);

	for (uint32_t i = 0; i < chain.user_count; i++)
		if (chain.user[i] - mapping->start < mapping->size)
			return true;
	return false;
}

void operations_note_mapping(struct operations *operations, const struct event *mapping)
{
	/* A JIT maps its own code again and again, with other permissions. */
	if (mapping->mmap.module.path[0] != '/' || mapping->mmap.module.path[1] == '/')
		return;
	map_for_each(slot, &operations->submitters) {
		const struct submitter *submitter = slot->value;

		if (submitter->pid != mapping->pid)
			continue;
		for (struct pending *at = submitter->first; at; at = at->next[OF_SUBMITTER])
			if (at->stack && has_frame_in(at->stack, &mapping->mmap))
				definition_hold(&at->stack, NULL);
	}
}
