/* When the collector sleeps. This file stands in for the BPF programs and for two libc calls. */
#include <poll.h>
#include <sys/epoll.h>

#include "record/collector.h"
#include "unit.h"

#define ROUNDS 8

static struct shared shared;
static int rounds;
static int timeouts_ms[ROUNDS];

uint64_t programs_skipped(const struct programs *programs)
{
	return 0;
}

void programs_set_phase(struct programs *programs, enum phase phase)
{
}

int programs_arm(struct programs *programs, int pidfd, struct cb_error *err)
{
	return -1;
}

int programs_open_iterator(struct programs *programs, struct cb_error *err)
{
	return -1;
}

/* Asked after each round whether the command has ended. Odd rounds took an urgent record. */
int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
	assert_true(shared.wants_waking);
	shared.wants_waking = rounds % 2 == 0;
	return rounds == ROUNDS;
}

/* The rings are empty, so the kernel has dropped that record's wake-up. */
int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
	timeouts_ms[rounds++] = timeout;
	return 0;
}

static void test_it_sleeps_only_if_it_will_be_woken(void **state)
{
	struct queue queue;
	struct cb_error err;
	struct collector collector = {
		.programs = &(struct programs){ .shared = &shared },
		.scope = &(struct scope){},
		.options = &(struct record_options){},
		.queue = &queue,
		.end_ns = UINT64_MAX,
	};

	queue_init(&queue, MIB);
	assert_int_equal(collector_run(&collector, &err), 0);
	assert_int_equal(rounds, ROUNDS);
	for (int round = 0; round < ROUNDS; round++)
		assert_int_equal(timeouts_ms[round] > 0, round % 2 == 0);
	queue_deinit(&queue);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_it_sleeps_only_if_it_will_be_woken),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
