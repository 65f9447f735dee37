#include "model/source_frames.h"

#include <pthread.h>
#include <sys/random.h>

#include "base/intern.h"
#include "base/numbers.h"

#define FIRST_ADDRESS (1ULL << 56) /* just above user space, even with five-level paging */
#define MAX_TEXT_BYTES (64 * MIB)

struct source_frames {
	pthread_mutex_t lock;
	uint32_t references;
	enum language language;
	struct build_id build_id;
	struct intern strings;
	struct intern locations; /* the keys are struct source_location, with interned strings */
	uint64_t text_bytes;
};

struct source_frames *source_frames_create(enum language language)
{
	struct source_frames *frames = malloc(sizeof(*frames));

	if (!frames)
		return NULL;
	*frames = (struct source_frames){ PTHREAD_MUTEX_INITIALIZER, 1, language };
	if (getrandom(frames->build_id.bytes, BUILD_ID_MAX_BYTES, 0) == BUILD_ID_MAX_BYTES)
		frames->build_id.size = BUILD_ID_MAX_BYTES;
	return frames;
}

struct source_frames *source_frames_ref(struct source_frames *frames)
{
	__atomic_add_fetch(&frames->references, 1, __ATOMIC_RELAXED);
	return frames;
}

void source_frames_unref(struct source_frames *frames)
{
	if (!frames || __atomic_sub_fetch(&frames->references, 1, __ATOMIC_ACQ_REL))
		return;
	intern_deinit(&frames->strings);
	intern_deinit(&frames->locations);
	free(frames);
}

static uint64_t start_of(const struct source_frames *frames)
{
	return FIRST_ADDRESS + ((uint64_t)frames->language << 32);
}

struct mmap_event source_frames_mapping(struct source_frames *frames)
{
	return (struct mmap_event){
		.start = start_of(frames),
		.size = (uint64_t)MAX_SOURCE_FRAMES * SOURCE_FRAME_BYTES,
		.module = { language_module(frames->language), frames->build_id },
		.source_frames = frames,
	};
}

static const char *keep_text(struct source_frames *frames, const char *text)
{
	size_t bytes = strlen(text);
	void *kept = intern_find(&frames->strings, text, bytes);

	if (!kept && frames->text_bytes + bytes <= MAX_TEXT_BYTES) {
		frames->text_bytes += bytes;
		kept = intern(&frames->strings, text, bytes, NULL);
	}
	return kept ? intern_key(kept) : NULL;
}

static void *keep_location(struct source_frames *frames, const struct source_location *location)
{
	struct source_location key;

	memset(&key, 0, sizeof(key)); /* its padding too */
	key.line = location->line;
	if (!(key.function = keep_text(frames, location->function)) ||
	    !(key.file = keep_text(frames, location->file)))
		return NULL;
	if (frames->locations.values.count == MAX_SOURCE_FRAMES)
		return intern_find(&frames->locations, &key, sizeof(key));
	return intern(&frames->locations, &key, sizeof(key), NULL);
}

uint64_t source_frames_add(struct source_frames *frames, const struct source_location *location)
{
	pthread_mutex_lock(&frames->lock);

	void *kept = keep_location(frames, location);

	pthread_mutex_unlock(&frames->lock);
	/* In the middle of its bytes, because readers name a return address by the one before it.
	 */
	return kept ? start_of(frames) + intern_index(kept) * SOURCE_FRAME_BYTES +
			       SOURCE_FRAME_BYTES / 2
		    : 0;
}

const struct source_location *source_frames_find(struct source_frames *frames, uint64_t offset)
{
	const struct source_location *location = NULL;

	pthread_mutex_lock(&frames->lock);
	if (offset / SOURCE_FRAME_BYTES < frames->locations.values.count)
		location = intern_key(frames->locations.values.items[offset / SOURCE_FRAME_BYTES]);
	pthread_mutex_unlock(&frames->lock);
	return location;
}

size_t source_frames_count(struct source_frames *frames)
{
	pthread_mutex_lock(&frames->lock);

	size_t count = frames->locations.values.count;

	pthread_mutex_unlock(&frames->lock);
	return count;
}
