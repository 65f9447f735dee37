#include "formats/perf/container/async_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "base/thread.h"

#define BUFFER_BYTES (2 * MIB) /* a huge page, which is quicker to pin for direct I/O */
#define MAX_BUFFERS 6
#define DIRECT_ALIGNMENT 4096
#define MIN_DIRECT_BYTES (256 * KIB)
#define FAST_DISK_NS_PER_BYTE 1.0
/* A pipe is written in pieces, so that a slow reader can be told from a stalled one. */
#define STREAM_PIECE_BYTES (32 * KIB)
#define WAIT_NS (100 * NS_PER_MS)

/*
 * In a file each buffer starts at an aligned offset, as direct I/O demands. So it begins with a
 * copy of the unaligned end of the buffer before it.
 */
struct buffer {
	uint8_t *bytes;
	size_t size;
	uint64_t offset;
};

/* Which way large writes take: straight to the disk, or through the page cache. */
struct route {
	bool is_direct_refused;
	bool is_cached;
	double direct_ns_per_byte; /* running averages of the time that they took */
	double cached_ns_per_byte;
};

struct async_writer {
	int fd; /* a duplicate, since an abandoned thread outlasts the caller's */
	bool is_stream;
	bool (*is_ending)(void);
	pthread_t thread;
	struct buffer filling; /* the caller's */
	uint64_t queued_bytes; /* the caller's: the offset up to which the thread has work */
	struct route route;    /* the thread's */

	pthread_mutex_t lock; /* for all that follows */
	pthread_cond_t changed;
	struct buffer queue[MAX_BUFFERS]; /* the first is being written */
	size_t queue_count;
	uint8_t *spares[MAX_BUFFERS];
	size_t spare_count;
	uint64_t written_bytes;
	uint64_t progress_ns;
	int failure;
	bool is_closed;
	bool is_abandoned; /* the thread is stuck in a write, and frees all this if that returns */
};

static void release(struct async_writer *writer)
{
	while (writer->queue_count)
		free(writer->queue[--writer->queue_count].bytes);
	while (writer->spare_count)
		free(writer->spares[--writer->spare_count]);
	free(writer->filling.bytes);
	cleanup_fd(&writer->fd);
	free(writer);
}

/* ---- The thread ---- */

/* Returns how much was written: nothing where the file system or the disk refuses. */
static size_t write_direct(struct async_writer *writer, struct buffer buffer)
{
	int flags = fcntl(writer->fd, F_GETFL);
	ssize_t count = fcntl(writer->fd, F_SETFL, flags | O_DIRECT);

	if (count == 0)
		count = pwrite(writer->fd, buffer.bytes, buffer.size & -DIRECT_ALIGNMENT,
			       (off_t)buffer.offset);
	fcntl(writer->fd, F_SETFL, flags);
	writer->route.is_direct_refused = count < 0;
	return count < 0 ? 0 : count;
}

/* Returns how much was written, or a negative errno. */
static ssize_t write_some(struct async_writer *writer, struct buffer buffer, size_t done)
{
	size_t left = buffer.size - done;

	if (!writer->is_stream && !done && left >= MIN_DIRECT_BYTES && !writer->route.is_cached &&
	    !writer->route.is_direct_refused)
		return (ssize_t)write_direct(writer, buffer);

	ssize_t count = writer->is_stream ? write(writer->fd, buffer.bytes + done,
						  min_u64(left, STREAM_PIECE_BYTES))
					  : pwrite(writer->fd, buffer.bytes + done, left,
						   (off_t)(buffer.offset + done));

	return count >= 0 ? count : errno == EINTR ? 0 : -errno;
}

/*
 * The page cache takes over when a slow disk falls behind, for as long as it is the faster way.
 * The figure of the way that is not in use fades, so that it is tried again now and then.
 */
static void choose_route(struct route *route, double ns_per_byte, bool is_behind)
{
	double *used = route->is_cached ? &route->cached_ns_per_byte : &route->direct_ns_per_byte;
	double *unused = route->is_cached ? &route->direct_ns_per_byte : &route->cached_ns_per_byte;

	*used += (ns_per_byte - *used) / 4;
	*unused -= *unused / 128;
	route->is_cached =
		(route->is_cached || is_behind) &&
		route->direct_ns_per_byte > route->cached_ns_per_byte + FAST_DISK_NS_PER_BYTE;
}

/* The lock is held, except during each write. */
static void write_first_buffer(struct async_writer *writer)
{
	struct buffer buffer = writer->queue[0];
	uint64_t start_ns = monotonic_ns();

	for (size_t done = 0; done < buffer.size && !writer->failure && !writer->is_closed;) {
		writer->progress_ns = monotonic_ns();
		pthread_mutex_unlock(&writer->lock);

		ssize_t count = write_some(writer, buffer, done);

		pthread_mutex_lock(&writer->lock);
		if (count < 0)
			writer->failure = writer->failure ?: (int)count;
		else
			done += count;
		writer->written_bytes = max_u64(writer->written_bytes, buffer.offset + done);
	}
	if (buffer.size >= MIN_DIRECT_BYTES)
		choose_route(&writer->route,
			     (double)(monotonic_ns() - start_ns) / (double)buffer.size,
			     writer->queue_count > MAX_BUFFERS / 2);
	writer->spares[writer->spare_count++] = buffer.bytes;
	memmove(writer->queue, writer->queue + 1, --writer->queue_count * sizeof(buffer));
	pthread_cond_broadcast(&writer->changed);
}

static void *run(void *context)
{
	struct async_writer *writer = context;

	pthread_mutex_lock(&writer->lock);
	while (!writer->is_closed) {
		if (writer->queue_count)
			write_first_buffer(writer);
		else
			pthread_cond_wait(&writer->changed, &writer->lock);
	}

	bool is_abandoned = writer->is_abandoned;

	pthread_mutex_unlock(&writer->lock);
	if (is_abandoned)
		release(writer);
	return NULL;
}

/* ---- The caller ---- */

static uint8_t *allocate_buffer(void)
{
	uint8_t *bytes = aligned_alloc(BUFFER_BYTES, BUFFER_BYTES);

	if (bytes)
		madvise(bytes, BUFFER_BYTES, MADV_HUGEPAGE);
	return bytes;
}

struct async_writer *async_writer_create(int fd, bool is_stream, bool (*is_ending)(void))
{
	struct async_writer *writer = malloc(sizeof(*writer));
	struct cb_error unused;

	if (!writer)
		return NULL;
	*writer = (struct async_writer){ .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
					 .is_stream = is_stream,
					 .is_ending = is_ending,
					 .filling.bytes = allocate_buffer(),
					 .lock = PTHREAD_MUTEX_INITIALIZER,
					 .changed = PTHREAD_COND_INITIALIZER };
	if (writer->fd >= 0 && writer->filling.bytes &&
	    !(errno = -thread_start(&writer->thread, run, writer, &unused)))
		return writer;
	release(writer);
	return NULL;
}

void async_writer_destroy(struct async_writer *writer)
{
	if (!writer)
		return;
	pthread_mutex_lock(&writer->lock);

	pthread_t thread = writer->thread;
	bool is_abandoned = writer->is_stream && writer->queue_count;

	writer->is_closed = true;
	writer->is_abandoned = is_abandoned;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	if (is_abandoned) {
		pthread_detach(thread);
	} else {
		pthread_join(thread, NULL);
		release(writer);
	}
}

uint8_t *async_writer_room(const struct async_writer *writer)
{
	return writer->filling.bytes + writer->filling.size;
}

/* With the lock held. A failed write of a file ends the thread's work, so this ends too. */
static void await_queue(struct async_writer *writer, size_t max_count)
{
	while (writer->queue_count > max_count && !writer->failure) {
		uint64_t now_ns = monotonic_ns();
		const struct timespec until = { (time_t)((now_ns + WAIT_NS) / NS_PER_S),
						(long)((now_ns + WAIT_NS) % NS_PER_S) };

		if (writer->is_stream && writer->is_ending && writer->is_ending() &&
		    now_ns >= writer->progress_ns + STALLED_READER_S * NS_PER_S)
			writer->failure = -ETIMEDOUT;
		else
			pthread_cond_clockwait(&writer->changed, &writer->lock, CLOCK_MONOTONIC,
					       &until);
	}
}

/* With the lock held: queues the buffer that is being filled, and starts another. */
static void hand_over(struct async_writer *writer, bool includes_end)
{
	struct buffer full = writer->filling;
	size_t end_bytes = writer->is_stream ? 0 : full.size % DIRECT_ALIGNMENT;

	await_queue(writer, MAX_BUFFERS - 2);
	if (writer->failure)
		return;

	uint8_t *next =
		writer->spare_count ? writer->spares[--writer->spare_count] : allocate_buffer();

	if (!next) {
		writer->failure = -ENOMEM;
		return;
	}
	memcpy(next, full.bytes + full.size - end_bytes, end_bytes);
	writer->filling = (struct buffer){ next, end_bytes, full.offset + full.size - end_bytes };
	full.size -= includes_end ? 0 : end_bytes;
	writer->queued_bytes = full.offset + full.size;
	if (!writer->queue_count)
		writer->progress_ns = monotonic_ns();
	writer->queue[writer->queue_count++] = full;
	pthread_cond_broadcast(&writer->changed);
}

static int submit(struct async_writer *writer, bool is_flush)
{
	struct buffer *filling = &writer->filling;
	bool is_full = filling->size > BUFFER_BYTES - ASYNC_WRITER_ROOM_BYTES;

	pthread_mutex_lock(&writer->lock);
	if (is_full || (is_flush && filling->offset + filling->size > writer->queued_bytes))
		hand_over(writer, is_flush);

	int failure = writer->failure;

	pthread_mutex_unlock(&writer->lock);
	if (failure)
		filling->size = 0;
	return failure;
}

int async_writer_commit(struct async_writer *writer, size_t size)
{
	writer->filling.size += size;
	return submit(writer, false);
}

int async_writer_append(struct async_writer *writer, const void *bytes, size_t size)
{
	int rc = 0;

	for (size_t done = 0, piece; done < size && rc == 0; done += piece) {
		piece = min_u64(size - done, ASYNC_WRITER_ROOM_BYTES);
		memcpy(async_writer_room(writer), (const uint8_t *)bytes + done, piece);
		rc = async_writer_commit(writer, piece);
	}
	return rc;
}

int async_writer_flush(struct async_writer *writer)
{
	return submit(writer, true);
}

int async_writer_drain(struct async_writer *writer, uint64_t *written_bytes)
{
	async_writer_flush(writer);
	pthread_mutex_lock(&writer->lock);
	await_queue(writer, 0);

	int failure = writer->failure;

	*written_bytes = writer->written_bytes;
	pthread_mutex_unlock(&writer->lock);
	return failure;
}
