/* The server's side of a conversation: requests, and what the slowest of them waited for. */
#pragma once

#include "analysis/conversation.h"

void receive_request(struct connections *table, struct thread_work *thread,
		     struct connection *connection, const struct call *call);

void end_request(struct connections *table, struct process_work *process,
		 struct connection *connection, bool is_answered, uint64_t time_ns);

/* Notes what a thread did, to explain the slowest requests. */
void connections_note_step(struct connections *table, struct thread_work *thread,
			   const struct profile_row *row, const struct charge *charge);

/* The same for time that is known to have been a request's. */
void add_request_step(struct connections *table, struct process_work *process,
		      struct request_step step);
