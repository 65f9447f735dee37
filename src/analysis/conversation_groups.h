/* The tables of peers, of requests and of the locks that those waited for. */
#pragma once

#include "analysis/groups.h"

/* Exchanges by peer (the label) and kind (the number), weighed by the time waited. */
struct groups group_peers(struct report *report);

/* Requests by the server's address, weighed by their latencies. */
struct groups group_requests(struct report *report);

/* The mutexes that goroutines were parked on, by name. */
struct groups group_goroutine_locks(struct report *report);
