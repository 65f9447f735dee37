/* Moves known numbers of bytes with the calls that are not a plain read or write. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define MESSAGES 20
#define EXPECT(call, result) ((call) != (result) ? abort() : (void)0)

static int create(const char *name)
{
	return open(name, O_CREAT | O_RDWR, 0600);
}

static void make_pipe(const char *name, int ends[2])
{
	EXPECT(mkfifo(name, 0600), 0);
	ends[0] = open(name, O_RDONLY | O_NONBLOCK);
	ends[1] = open(name, O_WRONLY);
}

int main(void)
{
	static char bytes[50];
	struct iovec some = { bytes, 30 }, all = { bytes, 50 };
	struct mmsghdr messages[MESSAGES];
	int source = create("source"), first[2], second[2], pair[2];

	make_pipe("first", first);
	make_pipe("second", second);
	EXPECT(ftruncate(source, 7000), 0);
	EXPECT(sendfile(create("sent"), source, NULL, 1000), 1000);
	EXPECT(copy_file_range(source, NULL, create("copied"), NULL, 2000, 0), 2000);
	EXPECT(splice(source, NULL, first[1], NULL, 4000, 0), 4000);
	EXPECT(splice(first[0], NULL, create("spliced"), NULL, 4000, 0), 4000);
	EXPECT(vmsplice(first[1], &some, 1, 0), 30);
	EXPECT(tee(first[0], second[1], 30, 0), 30);
	EXPECT(vmsplice(first[0], &some, 1, 0), 30);
	EXPECT(read(second[0], bytes, 30), 30);

	for (int i = 0; i != MESSAGES; i++)
		messages[i] = (struct mmsghdr){ { .msg_iov = &all, .msg_iovlen = 1 } };
	EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
	EXPECT(sendmmsg(pair[0], messages, MESSAGES, 0), MESSAGES);
	EXPECT(recv(pair[1], bytes, 50, MSG_PEEK), 50);
	EXPECT(recvmmsg(pair[1], messages, MESSAGES, 0, NULL), MESSAGES);
	/* The way back, so that each end has read and written as much. */
	EXPECT(sendmmsg(pair[1], messages, MESSAGES, 0), MESSAGES);
	EXPECT(recvmmsg(pair[0], messages, MESSAGES, 0, NULL), MESSAGES);
}
