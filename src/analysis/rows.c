#include "analysis/rows.h"

uint64_t tally_weight(const struct tally *tally, enum weight weight)
{
	const uint64_t *ns = tally->ns;
	uint64_t wall_ns = 0;

	switch (weight) {
	case WEIGHT_CPU:
		return ns[STATE_USER] + ns[STATE_KERNEL] + tally->sampled_in_call_ns;
	case WEIGHT_BLOCKED:
		return ns[STATE_BLOCKED_IN_CALL] + ns[STATE_BLOCKED_OUTSIDE];
	case WEIGHT_CALLS:
		return tally->calls;
	default:
		for (int state = 0; state < THREAD_STATES; state++)
			wall_ns += ns[state];
		return wall_ns;
	}
}

uint64_t row_weight(const struct profile_row *row, enum weight weight)
{
	uint64_t idle_ns = row->purpose == PURPOSE_IDLE ? row_blocked_ns(row) : 0;

	if (row->key.operation || weight == WEIGHT_OPERATIONS)
		return row->key.operation && weight == WEIGHT_OPERATIONS
			       ? row->tally.latency.total_ns
			       : 0;
	if (weight == WEIGHT_CAUSES)
		return 0;
	if (weight == WEIGHT_BUSY)
		return tally_weight(&row->tally, WEIGHT_WALL) - idle_ns;
	return weight == WEIGHT_IDLE ? idle_ns : tally_weight(&row->tally, weight);
}

bool tally_merge(struct tally *into, const struct tally *from)
{
	for (int state = 0; state < THREAD_STATES; state++)
		into->ns[state] += from->ns[state];
	into->calls += from->calls;
	into->errors += from->errors;
	into->unfinished += from->unfinished;
	into->bytes_read += from->bytes_read;
	into->bytes_written += from->bytes_written;
	into->samples += from->samples;
	into->sample_periods += from->sample_periods;
	into->sampled_in_call_ns += from->sampled_in_call_ns;
	return latency_merge(&into->latency, &from->latency);
}

struct profile_row *rows_find(struct intern *rows, const struct profile_key *key)
{
	bool is_new;

	rows->value_size = sizeof(struct profile_row);

	struct profile_row *row = intern(rows, key, sizeof(*key), &is_new);

	if (row && is_new) {
		row->key = *key;
		row->purpose = key->reason.purpose;
	}
	return row;
}

void rows_deinit(struct intern *rows)
{
	intern_for_each(struct profile_row, row, rows)
		latency_deinit(&row->tally.latency);
	intern_deinit(rows);
}

enum cause_kind row_cause_kind(const struct profile_row *row, enum thread_state state)
{
	enum cause_kind kind = row->key.reason.kind;

	if (state == STATE_USER && kind != CAUSE_LOST)
		return CAUSE_CODE;
	/* Inside a call, the row's reason is that of the call. */
	if (state == STATE_RUNNABLE && row->key.is_in_call && kind != CAUSE_THROTTLED)
		return CAUSE_NO_CPU;
	if (state == STATE_KERNEL && kind != CAUSE_FILE && kind != CAUSE_LOCK)
		return CAUSE_CALL;
	return kind;
}
