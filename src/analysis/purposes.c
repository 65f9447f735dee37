#include "analysis/purposes.h"

#include "analysis/frames.h"
#include "analysis/parks.h"
#include "base/text.h"

/* A wait to be judged. */
struct stay {
	const struct traced_thread *thread;
	const struct stack *stack;
	const struct call *call; /* or NULL */
	const char *target;
	enum call_class class;
	uint64_t end_ns;
	uint64_t ns;
	bool timed_out;
};

void purposes_init(struct purposes *purposes, const struct stream_info *info, bool is_filtered)
{
	purposes->connections.work = &purposes->work;
	purposes->connections.lacks_calls = info->is_sampled;
	purposes->connections.has_contents = info->content_bytes;
	purposes->has_switches = info->has_switches;
	purposes->has_wakers = info->has_wakers;
	purposes->saw_start = info->saw_start;
	purposes->sees_every_call =
		!is_filtered && !info->is_sampled && !(info->filter && *info->filter);
}

void purposes_deinit(struct purposes *purposes)
{
	vec_for_each(process, &purposes->work.processes)
		if (*process)
			connections_end_process(&purposes->connections, *process, 0);
	vec_for_each(thread, &purposes->work.threads)
		free(*thread);
	vec_for_each(process, &purposes->work.processes)
		free(*process);
	vec_deinit(&purposes->work.threads);
	vec_deinit(&purposes->work.processes);
	vec_deinit(&purposes->places);
	intern_deinit(&purposes->names);
	connections_deinit(&purposes->connections);
}

struct thread_work *purposes_thread(struct purposes *purposes, const struct traced_thread *thread)
{
	struct work *work = &purposes->work;
	struct thread_work *found = work_of_thread(work, thread->index);

	if (found)
		return found;
	if (!vec_cover(&work->threads, thread->index) ||
	    !vec_cover(&work->processes, thread->process->index))
		return NULL;

	struct process_work **process = &work->processes.items[thread->process->index];

	if (!*process && (*process = calloc(1, sizeof(**process))))
		TAILQ_INIT(&(*process)->exchanges);
	if (!*process || !(found = calloc(1, sizeof(*found))))
		return NULL;
	*found = (struct thread_work){ *process, thread->index, .last_fd = -1 };
	return work->threads.items[thread->index] = found;
}

void purposes_thread_ends(struct purposes *purposes, const struct traced_thread *thread)
{
	struct thread_work *work = work_of_thread(&purposes->work, thread->index);

	/* At the end of the stream, its process's open exchanges still need it. */
	if (!work || !thread->has_exited || work->open_exchanges)
		return;
	thread_help(work, NULL, thread->end_ns);
	free(work);
	purposes->work.threads.items[thread->index] = NULL;
}

void purposes_process_ends(struct purposes *purposes, const struct traced_process *process)
{
	struct work *work = &purposes->work;

	if (process->index < work->processes.count && work->processes.items[process->index])
		connections_end_process(&purposes->connections,
					work->processes.items[process->index], process->end_ns);
}

static enum call_class class_of(struct purposes *purposes, struct syscall_id syscall)
{
	if ((uint32_t)syscall.abi >= ABI_COUNT || (uint32_t)syscall.number >= SYSCALL_NUMBERS)
		return CALL_OTHER;

	uint8_t *known = &purposes->classes[syscall.abi][syscall.number];

	if (!*known)
		*known = call_class_of(syscall) + 1;
	return *known - 1;
}

static enum place_role place_of(struct purposes *purposes, const struct stack *stack)
{
	return wait_places_find(&purposes->places, stack).role;
}

static const char *keep_name(struct purposes *purposes, const char *name)
{
	const char *kept = name ? intern_string(&purposes->names, name) : NULL;

	purposes->is_out_of_memory |= name && !kept;
	return kept;
}

static void note_other_thread(struct thread_work *thread, const struct traced_thread *other)
{
	thread->by.index = other ? other->index : UINT32_MAX;
	thread->by.pid = other ? other->process->pid : 0;
	thread->by.tid = other ? other->tid : 0;
	thread->by.name = other ? other->comm : NULL;
}

/* While a woken thread waits for a CPU, its waker may take up a request. That one is not its own.
 */
static struct process_work *client_of_waker(const struct thread_work *thread,
					    const struct thread_work *waker)
{
	return waker && waker->engaged_ns <= thread->woken_ns ? client_of(waker) : NULL;
}

void purposes_call_starts(struct purposes *purposes, struct thread_work *thread,
			  const struct call *call)
{
	struct process_work *process = thread->process;

	process->has_goroutines |= call->goroutine != 0;
	parks_end(&purposes->connections, process, call->goroutine, call->start_ns);
	if (thread->held_requests && !process->has_goroutines &&
	    class_of(purposes, call->syscall) == CALL_FUTEX &&
	    place_of(purposes, call->stack) == PLACE_JOIN)
		parks_add_thread(&purposes->connections, process, call);
	thread->sent_ns = 0;
	thread->waker.kind = WAKER_UNKNOWN;
	thread->helped_ns = level_ns(&process->helpers, call->start_ns);
	thread->requested_ns = level_ns(&process->requests, call->start_ns);
	thread->is_parked =
		class_of(purposes, call->syscall) >= CALL_ACCEPT && !thread->open_exchanges;
	if (thread->helps && thread->is_parked)
		thread_count_as_helper(thread, false, call->start_ns);
}

void purposes_waited(struct purposes *purposes, struct thread_work *thread, const struct wait *wait)
{
	if (wait->preempted)
		return;
	thread->waker = wait->waker;
	thread->woken_ns = wait->woken_ns;
	note_other_thread(thread, wait->waker.thread);
	if (!wait->is_first)
		return;

	const struct thread_work *parent = work_of_thread(&purposes->work, thread->by.index);

	thread_help(thread, client_of_waker(thread, parent), wait->end_ns);
	origins_start_thread(&purposes->connections.origins, thread, parent);
}

void purposes_parked(struct purposes *purposes, struct thread_work *thread, const struct park *park)
{
	parks_take(&purposes->connections, thread->process, park,
		   wait_places_find(&purposes->places, park->stack), purposes->saw_start);
}

/* NULL unless a recorded thread ended its last wait. */
static struct thread_work *waker_of(const struct purposes *purposes,
				    const struct thread_work *thread)
{
	return thread->waker.kind == WAKER_THREAD
		       ? work_of_thread(&purposes->work, thread->by.index)
		       : NULL;
}

/* A parked thread that is woken on behalf of a request works for it, until it parks again. */
static void end_parking(struct purposes *purposes, struct thread_work *thread,
			const struct stay *stay)
{
	struct process_work *own = thread->process->requests.count ? thread->process : NULL;
	struct process_work *client = client_of_waker(thread, waker_of(purposes, thread));

	if (thread->process->has_goroutines || (!purposes->has_wakers && !stay->timed_out))
		client = own;
	if (thread->has_served || (stay->call && stay->call->ending != CALL_RETURNED) ||
	    (client && stack_is_background(stay->stack)))
		client = NULL;
	thread_help(thread, client, stay->end_ns);
}

static bool explain(struct purposes *purposes, struct thread_work *thread,
		    const struct charge *charge, struct row_reason *reason)
{
	const struct explainer *explainer = &purposes->explainer;
	struct wait_reason known = {};

	if (!explainer->explain || !explainer->explain(explainer->context, charge, &known))
		return false;
	note_other_thread(thread, known.by_thread);
	*reason = (struct row_reason){ keep_name(purposes, known.on), thread->by.name,
				       known.by_stack, .kind = known.kind };
	return true;
}

static struct row_reason reason_of_exchange(const struct profile_row *exchange)
{
	return (struct row_reason){ exchange->key.target, .exchange = exchange,
				    .kind = exchange->key.reason.kind };
}

static struct row_reason with_purpose(enum cause_kind kind, enum purpose purpose)
{
	return (struct row_reason){ .kind = kind, .purpose = purpose };
}

/* A poll may stand for the replies that the thread awaits. */
static const struct profile_row *polled_exchange(struct purposes *purposes,
						 const struct thread_work *thread,
						 const struct stay *stay)
{
	const struct process_work *process = thread->process;
	const struct thread_work *waker = waker_of(purposes, thread);
	bool has_input = stay->call && stay->call->ending == CALL_RETURNED && stay->call->ret > 0 &&
			 !stay->timed_out && !(waker && waker->process == process);

	if (process->has_requests && !process->requests.count && thread->has_served)
		return NULL;

	const struct profile_row *exchange =
		connections_awaited(thread, stay->class == CALL_EPOLL, has_input);

	if (!exchange && has_input && (!process->is_server || client_of(thread)) &&
	    (stay->class == CALL_POLL || purposes->saw_start))
		exchange = connections_last(thread);
	return exchange;
}

/* Whether the thread had a request to answer, and no other thread was seeing to it. */
static bool holds_up_request(const struct thread_work *thread, const struct stay *stay)
{
	const struct process_work *process = thread->process;
	bool holds = process->has_goroutines
			     ? stay->class == CALL_EPOLL && !process->has_parked_requests
			     : thread->held_requests || (stay->class == CALL_CHILD_WAIT &&
							 thread_is_helping(thread));
	uint64_t requested_ns = level_ns(&process->requests, stay->end_ns) - thread->requested_ns;
	uint64_t helped_ns = level_ns(&process->helpers, stay->end_ns) - thread->helped_ns;

	return holds && stay->call && requested_ns > stay->ns / 2 && helped_ns <= stay->ns / 2;
}

/* A pool's worker that never parks is known only by the results that it brings. */
static void enlist_waker(struct purposes *purposes, const struct thread_work *thread,
			 const struct stay *stay)
{
	struct thread_work *waker = waker_of(purposes, thread);

	if (waker && thread->held_requests && waker->process == thread->process &&
	    !waker->has_served && !waker->is_event_loop && !thread_is_helping(waker) &&
	    !thread->process->has_goroutines && !thread->waker.has_ended) {
		thread_help(waker, thread->process, stay->end_ns);
		thread_count_as_helper(waker, !waker->is_parked, stay->end_ns);
	}
}

/* For a call in which a thread with nothing to do would wait too. */
static struct row_reason judge_parking(struct purposes *purposes, struct thread_work *thread,
				       const struct stay *stay, enum cause_kind kind,
				       enum purpose purpose)
{
	if (stay->timed_out)
		kind = CAUSE_TIMER;
	enlist_waker(purposes, thread, stay);
	if (holds_up_request(thread, stay)) {
		struct row_reason reason = with_purpose(kind, PURPOSE_CAUSE);

		if (thread->waker.kind == WAKER_THREAD && kind != CAUSE_TIMER) {
			reason.kind = kind == CAUSE_INPUT ? CAUSE_THREAD : kind;
			reason.by_name = thread->by.name;
			reason.by_stack = thread->waker.stack;
			if (reason.kind == CAUSE_THREAD &&
			    thread->by.pid != stay->thread->process->pid)
				reason.on = thread->by.name;
		}
		reason.is_for_requests = true;
		return reason;
	}
	end_parking(purposes, thread, stay);
	/* Without a critical path, nothing else tells a command's timers from idle ones. */
	if (kind == CAUSE_TIMER && purposes->saw_start && !purposes->has_path &&
	    stay->thread->tid == stay->thread->process->pid)
		purpose = PURPOSE_UNKNOWN;
	return with_purpose(kind, purpose);
}

static struct row_reason judge_poll(struct purposes *purposes, struct thread_work *thread,
				    const struct stay *stay)
{
	if (stay->class == CALL_POLL && stay->call && call_polls_nothing(stay->call))
		return with_purpose(CAUSE_SLEEP, PURPOSE_UNKNOWN);

	struct row_reason reason = {};

	thread->is_event_loop |= stay->class == CALL_EPOLL;
	thread->origin = NULL;
	thread->polled_ns += stay->ns;
	if (stay->class == CALL_POLL && stay->call &&
	    connections_polled(&purposes->connections, thread, stay->call, &reason))
		return reason;

	const struct profile_row *exchange = polled_exchange(purposes, thread, stay);

	if (exchange)
		return reason_of_exchange(exchange);
	thread->process->waits_for_input = true;
	return judge_parking(purposes, thread, stay, CAUSE_INPUT, PURPOSE_IDLE);
}

static struct row_reason judge_futex(struct purposes *purposes, struct thread_work *thread,
				     const struct stay *stay)
{
	enum place_role role = place_of(purposes, stay->stack);
	bool is_main = stay->thread->tid == stay->thread->process->pid;

	if (role == PLACE_LOCK)
		return with_purpose(CAUSE_LOCK, PURPOSE_CAUSE);
	if (role == PLACE_SLEEP)
		return with_purpose(CAUSE_SLEEP, PURPOSE_UNKNOWN);
	if (role == PLACE_JOIN || (stay->call && call_joins_thread(stay->call)))
		return judge_parking(purposes, thread, stay, CAUSE_CHILD, PURPOSE_IDLE);
	origins_wake_thread(&purposes->connections.origins, thread, waker_of(purposes, thread));
	if (role != PLACE_PARKED)
		return judge_parking(
			purposes, thread, stay, CAUSE_THREAD,
			role == PLACE_CONDITION && !is_main &&
					!(stay->call && stay->call->ending != CALL_RETURNED)
				? PURPOSE_IDLE
				: PURPOSE_UNKNOWN);
	/* A scheduler's thread may park with a request that it has set aside, as for a virtual
	 * thread. */
	if (!thread->process->has_goroutines) {
		thread->polled_ns += stay->ns;
		if (thread->held_requests && TAILQ_EMPTY(&thread->process->exchanges) &&
		    !thread->open_exchanges)
			return judge_parking(purposes, thread, stay, CAUSE_THREAD, PURPOSE_IDLE);
	}
	end_parking(purposes, thread, stay);
	return with_purpose(stay->timed_out ? CAUSE_TIMER : CAUSE_THREAD, PURPOSE_IDLE);
}

/* Terminals; eventfd, timerfd, signalfd and inotify descriptors; and datagrams from anyone. */
static bool brings_work(const char *target)
{
	return starts_with(target, "/dev/pts/") || starts_with(target, "/dev/tty") ||
	       starts_with(target, "anon_inode:") || starts_with(target, "udp:") ||
	       starts_with(target, "netlink:");
}

static bool is_pipe(const char *target)
{
	return starts_with(target, "pipe:") || starts_with(target, "unix:[");
}

static struct row_reason judge_work(const char *target)
{
	return with_purpose(*target == '/' ? CAUSE_FILE : CAUSE_CALL, PURPOSE_CAUSE);
}

/* A wait for an operation of io_uring or aio is judged as the syscall that does the same. */
static struct row_reason judge_operation(struct purposes *purposes, struct thread_work *thread,
					 const struct stay *stay)
{
	const struct operation_event *event = &stay->call->awaited->event;
	uint8_t traits = operation_traits(event->id);
	enum call_class class = traits & OPERATION_READS    ? CALL_RECEIVE
				: traits & OPERATION_WRITES ? CALL_SEND
							    : CALL_OTHER;
	struct call as_call = *stay->call;
	struct row_reason reason = {};

	as_call.details = event->details;
	if (connections_guess(&purposes->connections, &as_call, stay->target, class, &reason))
		return reason;
	if (traits & OPERATION_AWAITS || (class == CALL_RECEIVE && brings_work(stay->target)))
		return judge_parking(purposes, thread, stay, CAUSE_INPUT, PURPOSE_IDLE);
	if (is_pipe(stay->target))
		return with_purpose(CAUSE_PIPE, PURPOSE_UNKNOWN);
	return judge_work(stay->target);
}

/* It waited for operations, and none of them ended that. */
static bool awaits_operations_in_vain(const struct stay *stay)
{
	return stay->call && (stay->timed_out || stay->call->ending != CALL_RETURNED) &&
	       (syscall_awaits_operations(stay->call->syscall, INTERFACE_IO_URING) ||
		syscall_awaits_operations(stay->call->syscall, INTERFACE_AIO));
}

/* For a call that blocked, and not on a connection. */
static struct row_reason judge(struct purposes *purposes, struct thread_work *thread,
			       const struct stay *stay)
{
	if (stay->call && stay->call->awaited)
		return judge_operation(purposes, thread, stay);
	if (stay->class == CALL_OTHER && thread->waker.kind != WAKER_DISK &&
	    awaits_operations_in_vain(stay))
		return judge_parking(purposes, thread, stay, CAUSE_INPUT, PURPOSE_IDLE);
	switch (stay->class) {
	case CALL_POLL:
	case CALL_EPOLL:
		return judge_poll(purposes, thread, stay);
	case CALL_FUTEX:
		return judge_futex(purposes, thread, stay);
	case CALL_SLEEP:
		/* It is a way to wait for that child, so the cause shows there. */
		if (thread->has_checked_child && stay->call && !holds_up_request(thread, stay))
			return with_purpose(CAUSE_SLEEP, PURPOSE_IDLE);
		return with_purpose(CAUSE_SLEEP, place_of(purposes, stay->stack) == PLACE_PARKED
							 ? PURPOSE_IDLE
							 : PURPOSE_UNKNOWN);
	case CALL_CHILD_WAIT:
		return judge_parking(purposes, thread, stay, CAUSE_CHILD, PURPOSE_IDLE);
	case CALL_ACCEPT:
		thread->process->waits_for_input = true;
		return with_purpose(CAUSE_INPUT, PURPOSE_IDLE);
	case CALL_INPUT_WAIT:
		return judge_parking(purposes, thread, stay, CAUSE_INPUT, PURPOSE_IDLE);
	case CALL_RECEIVE:
		if (is_pipe(stay->target))
			return judge_parking(purposes, thread, stay, CAUSE_PIPE, PURPOSE_UNKNOWN);
		if (brings_work(stay->target))
			return judge_parking(purposes, thread, stay, CAUSE_INPUT, PURPOSE_IDLE);
		return judge_work(stay->target);
	default:
		return is_pipe(stay->target) ? with_purpose(CAUSE_PIPE, PURPOSE_UNKNOWN)
					     : judge_work(stay->target);
	}
}

static struct row_reason complete(struct purposes *purposes, const struct thread_work *work,
				  const struct stay *stay, struct row_reason reason)
{
	const struct traced_thread *thread = stay->thread;
	bool is_event_loop = work->is_event_loop && !work->process->has_goroutines;
	bool is_its_own_wait =
		reason.kind == CAUSE_SLEEP || reason.kind == CAUSE_PEER || reason.kind == CAUSE_DNS;

	if (reason.purpose == PURPOSE_UNKNOWN && client_of(work) && is_its_own_wait)
		reason.purpose = PURPOSE_CAUSE;
	if (reason.kind == CAUSE_SLEEP && is_event_loop) {
		reason.on = "the event loop";
		reason.purpose = reason.purpose == PURPOSE_UNKNOWN ? PURPOSE_CAUSE : reason.purpose;
	}
	if (reason.purpose != PURPOSE_IDLE)
		reason.origin = origin_of_work(&purposes->connections.origins, work, stay->stack);
	reason.is_for_requests |= work->has_served || thread_is_helping(work);
	reason.is_main_thread =
		reason.purpose == PURPOSE_UNKNOWN && thread->tid == thread->process->pid;
	return reason;
}

static struct row_reason end_call(struct purposes *purposes, struct thread_work *thread,
				  const struct stay *stay, struct row_reason reason)
{
	if (stay->class == CALL_FUTEX)
		parks_end(&purposes->connections, thread->process, park_of_thread(stay->thread),
			  stay->end_ns);
	thread->is_parked = false;
	thread->has_checked_child =
		stay->class == CALL_CHILD_WAIT && call_finds_child_alive(stay->call);
	thread_count_as_helper(thread, true, stay->end_ns);
	return complete(purposes, thread, stay, reason);
}

struct row_reason purposes_of_call(struct purposes *purposes, struct thread_work *thread,
				   const struct call *call, const char *target)
{
	struct connections *connections = &purposes->connections;
	struct stay stay = { call->thread,
			     call->stack,
			     call,
			     target,
			     class_of(purposes, call->syscall),
			     call->end_ns,
			     purposes->has_switches ? call->blocked_ns : call_duration_ns(call) };
	struct row_reason reason = judge_work(target);
	bool is_connection = false;

	if (stay.class != CALL_OTHER && (*target != '/' || stay.class == CALL_CLOSE))
		is_connection =
			purposes->sees_every_call
				? connections_follow(connections, thread, call, stay.class, &reason)
				: connections_guess(connections, call,
						    stay.class == CALL_CONNECT ? target
									       : call_fd_name(call),
						    stay.class, &reason);
	if (!stay.ns) {
		if (is_connection && !reason.exchange && call_error(call) != ECONNRESET)
			reason = judge_work(target);
		return end_call(purposes, thread, &stay, reason);
	}

	struct charge blocked = {
		call->thread, call->stack,	  STATE_BLOCKED_IN_CALL,    stay.ns,
		call->end_ns, .is_in_call = true, .syscall = call->syscall, .call = call
	};

	stay.timed_out = call_timed_out(call, stay.class) || thread->waker.kind == WAKER_TIMER;
	if (!is_connection && !explain(purposes, thread, &blocked, &reason))
		reason = judge(purposes, thread, &stay);
	return end_call(purposes, thread, &stay, reason);
}

struct row_reason purposes_of_charge(struct purposes *purposes, struct thread_work *thread,
				     const struct charge *charge, const char *target)
{
	struct row_reason reason = charge->is_in_call ? judge_work(target) : (struct row_reason){};
	struct stay stay = { charge->thread,
			     charge->stack,
			     NULL,
			     target,
			     charge->is_in_call ? class_of(purposes, charge->syscall) : CALL_OTHER,
			     charge->time_ns,
			     charge->ns,
			     thread->waker.kind == WAKER_TIMER };
	const struct profile_row *exchange;

	if (charge->state == STATE_UNKNOWN)
		return with_purpose(CAUSE_LOST, PURPOSE_UNKNOWN);
	if (charge->state == STATE_USER || charge->state == STATE_KERNEL ||
	    explain(purposes, thread, charge, &reason))
		return complete(purposes, thread, &stay, reason);
	if (charge->is_throttled)
		reason.kind = CAUSE_THROTTLED;
	else if (charge->state == STATE_BLOCKED_OUTSIDE)
		reason.kind = CAUSE_BLOCKED;
	else if (charge->state != STATE_RUNNABLE &&
		 !connections_guess(&purposes->connections, NULL, target, stay.class, &reason))
		reason = judge(purposes, thread, &stay);
	else if (charge->state == STATE_RUNNABLE && !charge->is_in_call)
		reason = (exchange = connections_yield(thread, less_or_zero(stay.end_ns, stay.ns),
						       stay.ns))
				 ? reason_of_exchange(exchange)
				 : with_purpose(CAUSE_NO_CPU, PURPOSE_CAUSE);
	return complete(purposes, thread, &stay, reason);
}
