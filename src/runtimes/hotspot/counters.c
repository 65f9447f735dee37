/*
 * The kernel may trust what it has read of some code only until that can have been replaced. A
 * class, and from version 21 compiled code, is freed only by a collection that began after it was
 * last on a stack. Version 17 frees compiled code on its own, but it takes a compilation to fill
 * the place.
 */
#include "base/numbers.h"
#include "base/scoped.h"
#include "runtimes/hotspot/jvm.h"

#define MAX_COUNTERS_BYTES (2 * MIB)

/* The JVM's performance counters are laid out as in the files that jstat reads. */
#define FIRST_ENTRY_OFFSET 24
struct counter_entry {
	uint32_t bytes, name_offset, vector_length, types, data_offset;
};

/* The counter's offset, or 0. */
static size_t find_counter(const uint8_t *bytes, size_t size, const char *name)
{
	struct cursor in = cursor_over(bytes, size, 0, false);
	struct counter_entry entry;

	cursor_take(&in, FIRST_ENTRY_OFFSET);
	for (size_t at = cursor_u32(&in); at + sizeof(entry) <= size; at += entry.bytes) {
		memcpy(&entry, bytes + at, sizeof(entry));
		if (entry.bytes < sizeof(entry) || entry.bytes > size - at)
			break;
		if (entry.name_offset + strlen(name) < entry.bytes &&
		    entry.data_offset + 8UL <= entry.bytes &&
		    strcmp((const char *)bytes + at + entry.name_offset, name) == 0)
			return at + entry.data_offset;
	}
	return 0;
}

/* Gives -EAGAIN while the JVM is starting. One that has no compiler has no such counter. */
static int find_compilations(struct runtime_process *process, const struct jvm_facts *facts,
			     __u64 *address)
{
	uint64_t start = peek_word(process, facts->counters_start);
	size_t size = peek_word(process, facts->counters_end) - start;
	scoped(free) uint8_t *bytes = start && size <= MAX_COUNTERS_BYTES ? malloc(size + 1) : NULL;

	if (!bytes || !process_read(process, start, bytes, size))
		return -ENOENT;

	size_t started = find_counter(bytes, size, "sun.rt.vmInitDoneTime");
	size_t compilations = find_counter(bytes, size, "sun.ci.totalCompiles");

	if (!started || !memcmp(bytes + started, &(uint64_t){ 0 }, sizeof(uint64_t)))
		return -EAGAIN;
	*address = compilations ? start + compilations : 0;
	return 0;
}

bool jvm_find_counters(struct runtime_process *process)
{
	const struct jvm *jvm = process->state;
	const struct jvm_facts *facts = &jvm->facts;
	struct hotspot_layout *vm = jvm_layout(process);
	uint64_t heap = peek_word(process, facts->heap);
	int rc = jvm->version < 21 ? find_compilations(process, facts, &vm->compilations) : 0;

	/* Shenandoah does not count all its collections. */
	if (rc == 0 && heap && facts->collections != MISSING &&
	    !peek_word(process, facts->shenandoah_region))
		vm->collections = heap + facts->collections;
	return rc != -EAGAIN;
}
