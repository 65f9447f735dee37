/* The memory of a process that claims to be a JVM, or Node. */
#include <assert.h>
#include <sys/mman.h>

#include "base/numbers.h"
#include "runtimes/hotspot/jvm.h"
#include "runtimes/v8/engine.h"

#define WORDS 1024
#define TRIES 16

/*
 * Random bytes seldom point anywhere. So each two give a word that is an address in this memory, a
 * reference of V8's, a small integer of V8's, or two small numbers. The bytes themselves follow.
 */
static void fill_memory(int fd, uint64_t words[WORDS], const uint8_t *bytes, size_t size)
{
	struct cursor in = cursor_over(bytes, size, 0, false);

	for (size_t i = 0; i < WORDS; i++) {
		uint64_t pair = cursor_u16(&in), number = pair >> 2 & 0x7ff;
		const uint64_t forms[] = { 8 * number, 8 * number + V8_TAG, number << 32,
					   (pair >> 9) << 32 | (number & 0x7f) };

		words[i] = forms[pair & 3];
	}
	assert(ftruncate(fd, 0) == 0 && pwrite(fd, words, 8UL * WORDS, 0) == 8L * WORDS);
	assert(pwrite(fd, bytes, size, 8L * WORDS) == (ssize_t)size);
}

static void check_location(const struct source_location *location)
{
	assert(*location->function && strlen(location->file) < 4096);
}

/* Every field lies near its structure's start, at a place that differs from its neighbours'. */
static void describe_jvm(struct runtime_process *process, uint32_t version)
{
	struct jvm *jvm = process->state;
	struct hotspot_layout *vm = jvm_layout(process);
	uint16_t *offsets = &vm->blob_size;

	jvm->version = version;
	for (size_t i = 0; i < sizeof(jvm->facts) / 8; i++)
		((uint64_t *)&jvm->facts)[i] = i % 8 * 8;
	*vm = (struct hotspot_layout){ .heaps = { { 2048, 4096, 8 * WORDS } },
				       .interpreter_start = 2048,
				       .interpreter_size = 1024,
				       .call_stub_return = 4096,
				       .segment_shift = 6,
				       .block_used = 8,
				       .head_bytes = 128 };
	for (size_t i = 0; offsets + i <= &vm->class_name; i++)
		offsets[i] = i % 8 * 8;
	vm->has_offsets = version == 25;
}

static void read_as_jvm(int fd, const uint64_t words[WORDS], uint32_t version)
{
	struct jvm jvm = {};
	struct runtime_process process = { .state = &jvm,
					   .memory_fd = fd,
					   .layout.sees_frames = true };
	struct snapshot frame = { .abi = ABI_X86_64,
				  .pc = words[0],
				  .known_registers = ~0ULL,
				  .stack = (const uint8_t *)words,
				  .stack_bytes = 8UL * WORDS };
	struct mapping mapping = { .module = &(struct module){} };
	static struct crossing crossing;

	for (size_t i = 0; i < TABLE_EXPORTS; i++)
		jvm.exports[i] = 8 + 8 * i;
	if (!jvm_read_layout(&process))
		describe_jvm(&process, version);
	process.layout.sees_frames = true;
	memcpy(frame.registers, words + 1, sizeof(frame.registers));
	crossing = (struct crossing){ &frame, &mapping, .is_exact = words[1] & 8 };
	jvm_find_counters(&process);
	jvm_cross(&process, &crossing);
	assert(crossing.frame_count <= MAX_RUNTIME_FRAMES);
	for (uint32_t i = 0; i < TRIES; i++) {
		const struct java_site *site = jvm_site(
			&process,
			i < crossing.frame_count
				? &crossing.frames[i]
				: &(struct runtime_frame){ 0, words[i], words[i + 1], i, i % 3 });
		struct source_location location;
		bool is_hidden;

		for (size_t j = 0; site && j < site->count; j++)
			assert(strlen(site->frames[j].function) < 4096);
		if (jvm_read_method(&process, words[i], i, &location, &is_hidden))
			check_location(&location);
	}
	jvm_forget_sites(&jvm);
}

static void read_as_node(int fd, const uint64_t words[WORDS], int32_t major)
{
	struct v8_version version = { major, 6, 8, 16, 24, 32, 0, 24, 8, 16, 1, 56 };
	struct engine engine = { { 8, 8, 131, 132, 133, 134, 135, 136, 137, 32, 0, 1, 2, 3 },
				 &version,
				 .has_sought_sizes = true,
				 .bytecode_count = 200 };
	struct runtime_process process = { .state = &engine, .memory_fd = fd };

	memset(engine.bytecode_sizes, 2, sizeof(engine.bytecode_sizes));
	v8_find_code(&process, words[0] % (8UL * WORDS));
	for (size_t i = 0; i < TRIES; i++) {
		struct v8_code code = { words[i], words[i + 1] };
		struct v8_places places = {
			1, { { v8_optimised_function(&process, code.object) ?: words[i + 2], i } }
		};
		struct source_location location;

		v8_position(&process, words[i], i);
		v8_place_code(&process, code, code.start + i, i & 1, &places);
		v8_place_maglev(&process, code, i, &places);
		assert(places.count >= 1 && places.count <= MAX_INLINED);
		for (size_t j = 0; j < places.count; j++)
			if (v8_read_function(&process, places.all[j].shared, places.all[j].position,
					     &location))
				check_location(&location);
	}
	v8_forget_scripts(&engine);
	intern_deinit(&engine.strings);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	scoped(fd) int fd = memfd_create("memory", MFD_CLOEXEC);
	uint64_t words[WORDS];

	fill_memory(fd, words, bytes, size);
	read_as_jvm(fd, words, size & 1 ? 17 : 25);
	read_as_node(fd, words, size & 1 ? 12 : 13);
	return 0;
}
