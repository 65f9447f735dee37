#include "analysis/parks.h"

#include "analysis/requests.h"

#define MAIN_GOROUTINE 1
#define MAX_PARKED 256
/* Beyond so many open requests, the recorder finds no place to watch some of them. */
#define ALL_WATCHED 64
/* A park is seen only when a thread next blocks. */
#define SIGHTING_NS (2 * NS_PER_MS)

static uint64_t explained_ns(const struct process_work *process, uint64_t time_ns)
{
	return level_ns(&process->helpers, time_ns) + level_ns(&process->awaited, time_ns);
}

static void charge_park(struct connections *table, struct process_work *process,
			const struct parked_goroutine *parked, uint64_t time_ns)
{
	uint64_t ns = less_or_zero(time_ns, parked->since_ns);

	if (parked->key.reason.kind == CAUSE_PARKED)
		ns = parked->key.reason.is_for_requests
			     ? less_or_zero(ns, less_or_zero(explained_ns(process, time_ns),
							     parked->explained_ns))
			     : 0;
	if (!ns)
		return;

	struct profile_row *row = rows_find(&table->parks, &parked->key);

	table->is_out_of_memory |= !row;
	if (!row)
		return;
	row->tally.ns[STATE_BLOCKED_OUTSIDE] += ns;
	row->may_lack_time |= process->serving.count > ALL_WATCHED;
	process->parked_ns += ns;
	if (parked->key.reason.is_for_requests)
		add_request_step(table, process,
				 (struct request_step){ row, time_ns, ns, parked->id,
							.state = STATE_BLOCKED_OUTSIDE });
}

void parks_end(struct connections *table, struct process_work *process, uint64_t goroutine,
	       uint64_t time_ns)
{
	vec_for_each(parked, &process->parked)
		if (parked->id == goroutine) {
			charge_park(table, process, parked, time_ns);
			*parked = process->parked.items[--process->parked.count];
			return;
		}
}

static struct row_reason reason_of(struct connections *table, struct wait_place place)
{
	char name[160];

	if (place.role != PLACE_LOCK)
		return (struct row_reason){ .kind = place.role == PLACE_SLEEP ? CAUSE_SLEEP
									      : CAUSE_PARKED };
	wait_place_name(place, name, sizeof(name));
	return (struct row_reason){ conversation_address(table, name), .kind = CAUSE_LOCK };
}

static void add_park(struct connections *table, struct process_work *process,
		     const struct park *park, struct row_reason reason)
{
	struct parked_goroutine parked = {
		.id = park->goroutine,
		.since_ns = park->time_ns,
		.explained_ns = explained_ns(process, park->time_ns),
		.key = { .comm = park->thread->comm,
			 .container = park->thread->process->container,
			 .stack = park->stack,
			 .target = conversation_address(table, ""),
			 .reason = reason },
	};

	if (process->parked.count < MAX_PARKED)
		table->is_out_of_memory |= !vec_push(&process->parked, parked);
}

/* Its time is in its call's row, so it is charged nothing here. */
void parks_add_thread(struct connections *table, struct process_work *process,
		      const struct call *call)
{
	add_park(table, process,
		 &(struct park){ call->thread, call->stack, park_of_thread(call->thread),
				 call->start_ns },
		 (struct row_reason){ .kind = CAUSE_PARKED });
}

void parks_take(struct connections *table, struct process_work *process, const struct park *park,
		struct wait_place place, bool is_command)
{
	bool has_request = map_get(&process->serving, park->goroutine);
	bool is_main = park->goroutine == MAIN_GOROUTINE && is_command && !process->is_server;

	parks_end(table, process, park->goroutine, park->time_ns);
	/* One that waits for its own socket has made a call, which says more. */
	if (!(has_request || is_main) || !park->stack->count || place.role == PLACE_PARKED)
		return;

	struct row_reason reason = reason_of(table, place);

	reason.is_for_requests = has_request;
	process->has_parked_requests |= has_request;
	add_park(table, process, park, reason);
}

const struct origin *parks_awaiting(struct connections *table, const struct process_work *process,
				    const struct connection *connection, uint64_t time_ns)
{
	uint64_t start_ns = connection->start_ns;
	uint64_t least_ns = max_u64(less_or_zero(time_ns, start_ns) / 2, SIGHTING_NS);
	const struct parked_goroutine *nearest = NULL;

	vec_for_each(parked, &process->parked) {
		uint64_t apart_ns =
			max_u64(parked->since_ns, start_ns) - min_u64(parked->since_ns, start_ns);

		if (parked->key.reason.kind == CAUSE_PARKED && apart_ns <= least_ns) {
			least_ns = apart_ns;
			nearest = parked;
		}
	}
	return nearest ? origin_of_park(&table->origins, nearest->key.comm, nearest->key.stack,
					connection->row->key.stack)
		       : NULL;
}
