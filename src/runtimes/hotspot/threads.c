/*
 * The kernel keeps 15 bytes of a thread's name. The rest is in the JVM's heap, in a String that its
 * Thread object refers to. Where Java classes keep their fields depends on the version and the
 * flags, so the places are found by trying, and a name counts only if it starts with those bytes.
 */
#include "base/numbers.h"
#include "base/scoped.h"
#include "base/text.h"
#include "runtimes/hotspot/jvm.h"

#define KERNEL_NAME_BYTES 15
#define MAX_THREADS 65536
#define MAX_NAME_CHARACTERS 128
#define FIRST_FIELD 8
#define THREAD_FIELDS_END 160
#define STRING_FIELDS_END 32
#define ARRAY_HEADER_END 24

struct search {
	struct runtime_process *process;
	const char *comm;
	char *name;
	size_t size;
	uint64_t oop_base;
	uint32_t oop_shift;
};

/* The JVM knows a thread by its id in the innermost pid namespace. */
static uint32_t inner_tid(uint32_t tid)
{
	char path[64], line[512];

	snprintf(path, sizeof(path), "/proc/%u/status", tid);

	scoped(file) FILE *status = fopen(path, "re");

	while (status && fgets(line, sizeof(line), status))
		if (starts_with(line, "NSpid:\t"))
			return strtoul(strrchr(line, '\t'), NULL, 10);
	return 0;
}

/* A new thread is at the end of the list, so the search starts there. */
static uint64_t find_thread_object(struct runtime_process *process, uint32_t tid)
{
	const struct jvm_facts *facts = &((struct jvm *)process->state)->facts;
	uint64_t list = peek_word(process, facts->threads);
	uint64_t items = peek_word(process, list + facts->thread_items);
	uint64_t count = process_u32(process, list + facts->thread_count);

	for (uint64_t i = count <= MAX_THREADS && tid ? count : 0; i-- > 0;) {
		uint64_t thread = peek_word(process, items + 8 * i);
		uint64_t os_thread = peek_word(process, thread + facts->thread_os);

		if (process_u32(process, os_thread + facts->os_thread_id) == tid)
			return peek_word(process,
					 peek_word(process, thread + facts->thread_object));
	}
	return 0;
}

static uint64_t follow(const struct search *search, uint64_t field, size_t reference_bytes)
{
	if (reference_bytes == 8)
		return peek_word(search->process, field);

	uint64_t narrow = process_u32(search->process, field);

	return narrow ? search->oop_base + (narrow << (search->oop_shift & 31)) : 0;
}

/* A String's bytes are Latin-1 or UTF-16. */
static bool take_text(const struct search *search, uint64_t address, size_t bytes, size_t width)
{
	uint16_t text[MAX_NAME_CHARACTERS];

	bytes = min_u64(bytes, width * MAX_NAME_CHARACTERS);
	if (!process_read(search->process, address, text, bytes))
		return false;
	text_from_units(text, bytes / width, width, search->name, search->size);
	return !strncmp(search->name, search->comm, KERNEL_NAME_BYTES);
}

/*
 * An array has its length after its header, and its bytes next or at the next multiple of 8. A
 * header can look like a length, but text cannot, so the search goes backwards.
 */
static bool try_array(const struct search *search, uint64_t array)
{
	uint32_t header[ARRAY_HEADER_END / 4];

	if (!array || !process_read(search->process, array, header, sizeof(header)))
		return false;
	for (size_t at = ARRAY_HEADER_END - 8; at >= FIRST_FIELD; at -= 4) {
		uint32_t bytes = header[at / 4];

		if (bytes < KERNEL_NAME_BYTES / 2 || bytes > UINT16_MAX)
			continue;
		for (size_t start = at + 4; start <= ((at + 11) & ~7UL); start += 4)
			if (take_text(search, array + start, bytes, 1) ||
			    take_text(search, array + start, bytes, 2))
				return true;
		return false;
	}
	return false;
}

static bool try_path(const struct search *search, uint64_t thread, struct name_path path)
{
	uint64_t string = follow(search, thread + path.name_offset, path.reference_bytes);

	return string &&
	       try_array(search, follow(search, string + path.value_offset, path.reference_bytes));
}

bool jvm_name_thread(struct runtime_process *process, uint32_t tid, const char *comm, char *name,
		     size_t size)
{
	struct jvm *jvm = process->state;

	if (strlen(comm) != KERNEL_NAME_BYTES || !jvm_read_layout(process))
		return false;

	uint64_t thread = find_thread_object(process, inner_tid(tid));
	struct search search = { process,
				 comm,
				 name,
				 size,
				 peek_word(process, jvm->facts.oop_base),
				 process_u32(process, jvm->facts.oop_shift) };

	if (!thread)
		return false;
	if (jvm->name_path.reference_bytes)
		return try_path(&search, thread, jvm->name_path);
	for (uint8_t bytes = 4; bytes <= 8; bytes += 4) {
		for (uint8_t field = FIRST_FIELD; field < THREAD_FIELDS_END; field += bytes) {
			for (uint8_t value = FIRST_FIELD; value < STRING_FIELDS_END;
			     value += bytes) {
				struct name_path path = { bytes, field, value };

				if (try_path(&search, thread, path)) {
					jvm->name_path = path;
					return true;
				}
			}
		}
	}
	return false;
}
