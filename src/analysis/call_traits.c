#include "analysis/call_traits.h"

#include <linux/futex.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/numbers.h"
#include "base/text.h"

enum call_class call_class_of(struct syscall_id syscall)
{
	static const char *const names[] = {
		[CALL_OTHER] = "",
		[CALL_RECEIVE] = " read readv recv recvfrom recvmsg recvmmsg ",
		[CALL_SEND] = " write writev send sendto sendmsg sendmmsg sendfile sendfile64 ",
		[CALL_CONNECT] = " connect ",
		[CALL_SOCKET_QUERY] = " getsockopt getpeername ",
		[CALL_LISTEN] = " listen ",
		[CALL_CLOSE] = " close ",
		[CALL_SLEEP] = " nanosleep clock_nanosleep ",
		[CALL_ACCEPT] = " accept accept4 ",
		[CALL_POLL] = " poll ppoll select _newselect pselect6 ",
		[CALL_EPOLL] = " epoll_wait epoll_pwait epoll_pwait2 ",
		[CALL_FUTEX] = " futex futex_wait futex_waitv ",
		[CALL_CHILD_WAIT] = " wait4 waitid waitpid ",
		[CALL_INPUT_WAIT] =
			" pause sigsuspend rt_sigsuspend rt_sigtimedwait msgrcv mq_timedreceive ",
	};
	struct syscall_name name = syscall_name(syscall);
	char word[sizeof(name.text) + 2];

	*(strstr(name.text, "_time64") ?: strchr(name.text, '\0')) = '\0';
	snprintf(word, sizeof(word), " %s ", name.text);
	for (enum call_class class = 0; class < ARRAY_SIZE(names); class ++)
		if (strstr(names[class], word))
			return class;
	return CALL_OTHER;
}

const char *call_target(const struct call *call, struct subject_buffer *buffer)
{
	const char *subject = call->awaited ? operation_subject(&call->awaited->event) : NULL;

	if (!subject && call->details.bytes)
		subject = syscall_subject(call->syscall, call->args, call->details, buffer);
	return subject ? subject : "";
}

uint32_t call_error(const struct call *call)
{
	if (call->ret >= 0 || call->ending != CALL_RETURNED)
		return 0;
	return syscall_outcome(call->syscall, call->ret) == OUTCOME_ERROR ? -call->ret : 0;
}

const char *call_fd_name(const struct call *call)
{
	return details_find(call->details, DETAIL_ARG(0)) ?: "";
}

const char *call_result_name(const struct call *call)
{
	return details_find(call->details, DETAIL_RESULT) ?: "";
}

struct address_text call_address(const struct call *call)
{
	struct subject_buffer buffer;
	const char *target = call_target(call, &buffer);

	return plain_address(strchr(target, ':') && strcmp(target, call_fd_name(call)) != 0 ? target
											    : "");
}

bool call_timed_out(const struct call *call, enum call_class class)
{
	if (class == CALL_POLL || class == CALL_EPOLL)
		return call->ending == CALL_RETURNED && !call->ret;
	return call_error(call) == (class == CALL_INPUT_WAIT ? EAGAIN : ETIMEDOUT);
}

bool call_polls_nothing(const struct call *call)
{
	return !call->lacks_entry &&
	       !(uint32_t)call->args[strstr(syscall_name(call->syscall).text, "poll") ? 1 : 0];
}

/* waitid's first argument is no pid, and its result does not tell. */
bool call_finds_child_alive(const struct call *call)
{
	return call->ending == CALL_RETURNED && !call->ret && (int32_t)call->args[0] > 0 &&
	       strcmp(syscall_name(call->syscall).text, "waitid") != 0;
}

bool call_sent_less(const struct call *call)
{
	struct syscall_name name = syscall_name(call->syscall);

	return call->ret > 0 && (uint64_t)call->ret < call->args[2] &&
	       (!strcmp(name.text, "write") || !strcmp(name.text, "sendto"));
}

/* glibc joins in a function that it does not export, by a shared wait on the thread's id. */
bool call_joins_thread(const struct call *call)
{
	return (uint32_t)call->args[1] == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME) &&
	       (int32_t)call->args[2] > 1;
}

enum connection_side call_socket_side(const struct call *call)
{
	struct socket_info socket;

	if (!details_socket(call->details, DETAIL_ARG(0), &socket))
		return SIDE_UNKNOWN;
	return socket.role == SOCKET_ROLE_CONNECTED  ? SIDE_CLIENT
	       : socket.role == SOCKET_ROLE_ACCEPTED ? SIDE_SERVER
						     : SIDE_UNKNOWN;
}

bool call_socket_is_datagram(const struct call *call)
{
	struct socket_info socket;

	return details_socket(call->details, DETAIL_ARG(0), &socket)
		       ? socket.type == SOCK_DGRAM
		       : socket_is_datagram(call_fd_name(call));
}

bool call_checks_connect(const struct call *call, uint32_t *error)
{
	struct call_text parts = call_parts(call);

	*error = call_socket_error(&parts);
	return !call_error(call) &&
	       (!strcmp(syscall_name(call->syscall).text, "getpeername") ||
		((int32_t)call->args[1] == SOL_SOCKET && (int32_t)call->args[2] == SO_ERROR));
}

bool stack_is_goroutine(const struct stack *stack)
{
	return stack->count && starts_with(stack->frames[stack->count - 1]->name, "runtime.goexit");
}
