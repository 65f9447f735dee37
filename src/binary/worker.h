/*
 * A child process for work that may hang, crash or take all memory. It is killed when it misses a
 * deadline. It holds none of our descriptors, so even if it is stuck in the kernel for good, it
 * keeps no BPF program loaded and no pipe open. A worker is used by one thread at a time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define MESSAGE_FDS 3

/* The descriptors that go with a message. A receiver owns them. */
struct message_fds {
	int items[MESSAGE_FDS];
	size_t count;
};

void cleanup_message_fds(struct message_fds *fds);

/* For both sides. `fds` may be NULL. Receiving gives the size, or 0 if the other side has gone. */
bool message_send(int socket, const void *bytes, size_t size, const struct message_fds *fds);
size_t message_receive(int socket, void *bytes, size_t capacity, struct message_fds *fds);

/* All zeroes is a worker that is not running. */
struct worker {
	bool is_running;
	int socket;
	int pidfd;
};

/* Forks, unless it is running. The child calls `serve`, and ends when that returns. */
bool worker_start(struct worker *worker, void (*serve)(int socket, const void *context),
		  const void *context);
void worker_stop(struct worker *worker);

/*
 * For the child: limits its memory, gives up every capability for good, and becomes the user nobody
 * if it may. False if it still has a capability, or could gain one.
 */
bool worker_confine(uint64_t more_memory_bytes);

/* As message_receive(). If no message comes in time, the worker is stopped. */
size_t worker_receive(struct worker *worker, void *bytes, size_t capacity, struct message_fds *fds,
		      uint64_t timeout_ns);
