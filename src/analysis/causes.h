/* Ranks what the time went to, by whether anybody was waiting for it. */
#pragma once

#include "analysis/groups.h"

/* Whose waiting makes a cause lead. */
enum cause_basis {
	BASIS_THREADS,	/* nobody's is known, so all that is not idle counts */
	BASIS_REQUESTS, /* that of the clients on accepted connections */
	BASIS_PATH,	/* that of whoever ran the command: its critical path */
};

enum cause_rank {
	RANK_LEADING,
	RANK_OTHER,   /* work and real waits that the basis did not wait for */
	RANK_UNKNOWN, /* waits of unknown purpose */
	RANKS
};

/*
 * A cause is a group. Its parts have one kind, and one `on` unless they are minor; the key's object
 * is the name of their syscall, or "" for a kind that does not go by it.
 */
struct causes {
	enum cause_basis basis;
	bool is_quiet; /* there were no requests and next to no work */
	bool is_idle;  /* quiet, and waiting for work */
	uint64_t work_ns;
	struct groups ranks[RANKS];
	uint64_t ns[RANKS];
};

struct causes rank_causes(struct report *report);
struct causes rank_causes_by(struct report *report, enum cause_basis basis);
void cleanup_causes(struct causes *causes);

/* How many calls, waits or exchanges it had. 0 if the recording does not tell. */
uint64_t cause_count(const struct group *cause);

/* Its file, peer, lock or process; "" if it has none, or many. */
const char *cause_on(const struct group *cause);

/* The heaviest row of the stack that has most of its time. */
const struct profile_row *cause_site(struct report *report, const struct group *cause);

/* Likewise for the holder or waker. NULL if none is known. */
const struct profile_row *cause_culprit(struct report *report, const struct group *cause);

/* The code that most of it was done for, if its own stacks do not say; or NULL. */
const struct origin *cause_origin(struct report *report, const struct group *cause);

/* The file, peer or lock that a row's time of one kind was on, or "". */
const char *cause_subject(const struct profile_row *row, enum cause_kind kind);

/* On those past the limit of files that have rows of their own. */
bool is_on_uncounted_files(const struct part *part);

part_classifier by_cause_on;
/* The application's function that was running, or else the leaf; "" without a sample. */
part_classifier by_running_function;

/* A word for programs, such as "peer". */
const char *cause_kind_name(enum cause_kind kind);

static inline bool cause_kind_goes_by_syscall(enum cause_kind kind)
{
	return kind == CAUSE_FILE || kind == CAUSE_CALL;
}
