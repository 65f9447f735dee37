/* The client's side of a conversation: connects, and sends that await a reply. */
#pragma once

#include "analysis/conversation.h"

void begin_exchange(struct connections *table, struct thread_work *thread,
		    struct connection *connection, const struct call *call, enum cause_kind kind);

/* `receiver` is NULL if no reply came. */
void end_exchange(struct connections *table, struct process_work *process,
		  struct connection *connection, const struct thread_work *receiver,
		  uint64_t time_ns);

bool is_connecting(const struct connection *connection);

/* A connect that did not block fails in a later call. It gets a row as if it had failed itself. */
void end_connect(struct connections *table, struct thread_work *thread,
		 struct connection *connection, uint32_t error, uint64_t time_ns);

void send_to_peer(struct connections *table, struct thread_work *thread,
		  struct connection *connection, const struct call *call);

/* Returns whether a reply, or more of one, was due. */
bool receive_from_peer(struct connections *table, struct thread_work *thread,
		       struct connection *connection, const struct call *call);

/* With -s, how the slowest exchange of a row began. Otherwise "". */
const char *connections_first_line(const struct connections *table, const struct profile_row *row);
