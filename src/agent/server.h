/*
 * The process that answers HTTP. It has no privileges, and nothing of the recorder's but the
 * documents that it is sent. All that it can ask for is to start or drop a profile.
 */
#pragma once

#include <stdint.h>

#define MAX_PROFILES 4 /* at a time */
#define MAX_PROFILE_SECONDS 300

/* From the server. It replaces whatever the slot had. */
struct profile_order {
	uint32_t slot;
	uint32_t serial;  /* never 0 */
	uint32_t seconds; /* 0 leaves the slot empty */
};

/* To the server, with a file: the profile of the order with this serial, or for 0 the metrics. */
struct document_note {
	uint32_t serial;
};

/*
 * For worker_start(). The first message brings the listening socket, and is answered once the
 * privileges are gone. It returns when the other side has shut `socket` down.
 */
void server_run(int socket, const void *unused);
