/* HotSpot describes its own structures to debuggers, in tables that libjvm exports. */
#include "base/clock.h"
#include "base/numbers.h"
#include "runtimes/hotspot/jvm.h"

#define MAX_ENTRIES 4096
#define MAX_ENTRY_BYTES 128
#define MAX_WORD_BYTES 64
#define TABLES_GRACE_NS (2 * NS_PER_S)
#define MAX_CODE_HEAP_BYTES (1ULL << 31)

enum table_export {
	FIELDS,
	FIELD_STRIDE,
	FIELD_TYPE,
	FIELD_NAME,
	FIELD_IS_STATIC,
	FIELD_OFFSET,
	FIELD_ADDRESS,
	TYPES,
	TYPE_STRIDE,
	TYPE_NAME,
	TYPE_SIZE,
	EXPORT_COUNT
};
_Static_assert(EXPORT_COUNT == TABLE_EXPORTS, "struct jvm");

static const char *const export_names[EXPORT_COUNT] = {
	"gHotSpotVMStructs",
	"gHotSpotVMStructEntryArrayStride",
	"gHotSpotVMStructEntryTypeNameOffset",
	"gHotSpotVMStructEntryFieldNameOffset",
	"gHotSpotVMStructEntryIsStaticOffset",
	"gHotSpotVMStructEntryOffsetOffset",
	"gHotSpotVMStructEntryAddressOffset",
	"gHotSpotVMTypes",
	"gHotSpotVMTypeEntryArrayStride",
	"gHotSpotVMTypeEntryTypeNameOffset",
	"gHotSpotVMTypeEntrySizeOffset",
};

#define FACT(member, type, field)                                   \
	{                                                           \
		type, field, offsetof(struct jvm_facts, member) / 8 \
	}

/* A row without a field is the type's size. Of several rows for one fact, a JVM has one. */
static const struct fact {
	const char *type, *field;
	size_t index;
} wanted[] = {
	FACT(version, "Abstract_VM_Version", "_vm_major_version"),
	FACT(heaps, "CodeCache", "_heaps"),
	FACT(call_stub_return, "StubRoutines", "_call_stub_return_address"),
	FACT(interpreter, "AbstractInterpreter", "_code"),
	FACT(threads, "ThreadsSMRSupport", "_java_thread_list"),
	FACT(list_length, "GrowableArrayBase", "_len"),
	FACT(list_items, "GrowableArray<int>", "_data"),
	FACT(heap_memory, "CodeHeap", "_memory"),
	FACT(heap_segment_map, "CodeHeap", "_segmap"),
	FACT(heap_segment_shift, "CodeHeap", "_log2_segment_size"),
	FACT(space_start, "VirtualSpace", "_low_boundary"),
	FACT(space_end, "VirtualSpace", "_high_boundary"),
	FACT(queue_buffer, "StubQueue", "_stub_buffer"),
	FACT(queue_limit, "StubQueue", "_buffer_limit"),
	FACT(queue_end, "StubQueue", "_queue_end"),
	FACT(block_bytes, "HeapBlock", ""),
	FACT(block_used, "HeapBlock::Header", "_used"),
	FACT(blob_name, "CodeBlob", "_name"),
	FACT(blob_size, "CodeBlob", "_size"),
	FACT(blob_header_size, "CodeBlob", "_header_size"),
	FACT(blob_frame_size, "CodeBlob", "_frame_size"),
	FACT(blob_frame_complete, "CodeBlob", "_frame_complete_offset"),
	FACT(blob_code, "CodeBlob", "_code_begin"),
	FACT(blob_code, "CodeBlob", "_code_offset"),
	FACT(mutable_data, "CodeBlob", "_mutable_data"),
	FACT(mutable_bytes, "CodeBlob", "_mutable_data_size"),
	FACT(relocation_bytes, "CodeBlob", "_relocation_size"),
	FACT(nmethod_bytes, "nmethod", ""),
	FACT(nmethod_method, "CompiledMethod", "_method"),
	FACT(nmethod_method, "nmethod", "_method"),
	FACT(compile_id, "nmethod", "_compile_id"),
	FACT(deopt_handler, "CompiledMethod", "_deopt_handler_begin"),
	FACT(deopt_handler, "nmethod", "_deopt_handler_offset"),
	FACT(deopt_mh_handler, "CompiledMethod", "_deopt_mh_handler_begin"),
	FACT(deopt_mh_handler, "nmethod", "_deopt_mh_handler_offset"),
	FACT(original_pc, "nmethod", "_orig_pc_offset"),
	FACT(verified_entry, "nmethod", "_verified_entry_point"),
	FACT(verified_entry, "nmethod", "_verified_entry_offset"),
	FACT(scope_pcs, "nmethod", "_scopes_pcs_offset"),
	FACT(scope_data, "CompiledMethod", "_scopes_data_begin"),
	FACT(scope_data, "nmethod", "_scopes_data_offset"),
	FACT(metadata, "nmethod", "_metadata_offset"),
	FACT(dependencies, "nmethod", "_dependencies_offset"),
	FACT(immutable_data, "nmethod", "_immutable_data"),
	FACT(immutable_bytes, "nmethod", "_immutable_data_size"),
	FACT(method_const, "Method", "_constMethod"),
	FACT(method_access, "Method", "_access_flags"),
	FACT(method_flags, "Method", "_flags"),
	FACT(const_bytes, "ConstMethod", ""),
	FACT(const_pool, "ConstMethod", "_constants"),
	FACT(const_flags, "ConstMethod", "_flags"),
	FACT(const_flags, "ConstMethod", "_flags._flags"),
	FACT(const_code_size, "ConstMethod", "_code_size"),
	FACT(const_name, "ConstMethod", "_name_index"),
	FACT(pool_bytes, "ConstantPool", ""),
	FACT(pool_holder, "ConstantPool", "_pool_holder"),
	FACT(pool_length, "ConstantPool", "_length"),
	FACT(pool_source_file, "ConstantPool", "_source_file_name_index"),
	FACT(class_name, "Klass", "_name"),
	FACT(symbol_length, "Symbol", "_length"),
	FACT(symbol_body, "Symbol", "_body"),
	FACT(stack_base, "JavaThread", "_stack_base"),
	FACT(stack_size, "JavaThread", "_stack_size"),
	FACT(anchor, "JavaThread", "_anchor"),
	FACT(wrapper_anchor, "JavaCallWrapper", "_anchor"),
	FACT(thread_count, "ThreadsList", "_length"),
	FACT(thread_items, "ThreadsList", "_threads"),
	FACT(thread_os, "JavaThread", "_osthread"),
	FACT(thread_os, "Thread", "_osthread"),
	FACT(thread_object, "JavaThread", "_threadObj"),
	FACT(os_thread_id, "OSThread", "_thread_id"),
	FACT(heap, "Universe", "_collectedHeap"),
	FACT(collections, "CollectedHeap", "_total_collections"),
	FACT(shenandoah_region, "ShenandoahHeapRegion", "RegionSizeBytes"),
	FACT(counters_start, "PerfMemory", "_start"),
	FACT(counters_end, "PerfMemory", "_top"),
	FACT(oop_base, "CompressedOops", "_narrow_oop._base"),
	FACT(oop_base, "CompressedOops", "_base"),
	FACT(oop_shift, "CompressedOops", "_narrow_oop._shift"),
	FACT(oop_shift, "CompressedOops", "_shift"),
};

bool jvm_find_tables(struct jvm *jvm, const struct exports *exports, uint64_t bias)
{
	for (size_t i = 0; i < EXPORT_COUNT; i++) {
		Elf64_Sym symbol;

		if (!exports_find(exports, export_names[i], &symbol))
			return false;
		jvm->exports[i] = bias + symbol.st_value;
	}
	return true;
}

static uint64_t entry_word(const uint8_t entry[MAX_ENTRY_BYTES], uint64_t offset)
{
	uint64_t word = 0;

	if (offset <= MAX_ENTRY_BYTES - sizeof(word))
		memcpy(&word, entry + offset, sizeof(word));
	return word;
}

static bool is_wanted_type(const char *type)
{
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (!strcmp(wanted[i].type, type))
			return true;
	return false;
}

static void note_fact(struct jvm *jvm, const char *type, const char *field, uint64_t value)
{
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (!strcmp(wanted[i].field, field) && !strcmp(wanted[i].type, type))
			((uint64_t *)&jvm->facts)[wanted[i].index] = value;
}

/* `at` has the exported variables' values. A table ends in an entry without a type. */
static void read_table(struct runtime_process *process, const uint64_t *at, bool is_of_fields)
{
	uint64_t address = at[is_of_fields ? FIELDS : TYPES];
	uint64_t stride = at[is_of_fields ? FIELD_STRIDE : TYPE_STRIDE];
	uint8_t entry[MAX_ENTRY_BYTES] = {};
	char type[MAX_WORD_BYTES], field[MAX_WORD_BYTES] = "";

	for (size_t i = 0; i < MAX_ENTRIES && stride <= sizeof(entry); i++, address += stride) {
		if (!process_read(process, address, entry, stride) ||
		    !process_string(process,
				    entry_word(entry, at[is_of_fields ? FIELD_TYPE : TYPE_NAME]),
				    type, sizeof(type)))
			return;
		if (!is_wanted_type(type))
			continue;

		enum table_export value = TYPE_SIZE;

		if (is_of_fields) {
			if (!process_string(process, entry_word(entry, at[FIELD_NAME]), field,
					    sizeof(field)))
				return;
			value = (uint32_t)entry_word(entry, at[FIELD_IS_STATIC]) ? FIELD_ADDRESS
										 : FIELD_OFFSET;
		}
		note_fact(process->state, type, field, entry_word(entry, at[value]));
	}
}

static bool read_facts(struct runtime_process *process)
{
	struct jvm *jvm = process->state;
	uint64_t at[EXPORT_COUNT];

	for (size_t i = 0; i < EXPORT_COUNT; i++)
		at[i] = peek_word(process, jvm->exports[i]);
	/* The library sets these while it is being loaded, and some of the tables' entries too. */
	if (!at[FIELD_STRIDE] || !at[TYPE_STRIDE])
		return false;
	jvm->tables_seen_ns = jvm->tables_seen_ns ?: monotonic_ns();
	memset(&jvm->facts, 0xff, sizeof(jvm->facts));
	read_table(process, at, true);
	read_table(process, at, false);
	for (size_t i = 0; i < offsetof(struct jvm_facts, method_flags) / 8; i++)
		if (((uint64_t *)&jvm->facts)[i] == MISSING)
			return false;
	return jvm->facts.interpreter;
}

/* The interpreter gives back the room that it did not need, as the last step of its making. */
static bool has_interpreter(struct runtime_process *process, const struct jvm_facts *facts)
{
	uint64_t queue = peek_word(process, facts->interpreter);
	uint32_t end = process_u32(process, queue + facts->queue_end);

	return end && end == process_u32(process, queue + facts->queue_limit);
}

/* What the tables leave unsaid has been checked for these versions only. */
static bool is_known_version(const struct jvm *jvm)
{
	const struct jvm_facts *facts = &jvm->facts;

	if (facts->stack_size != facts->stack_base + 8 || facts->anchor - facts->stack_base > 0xf8)
		return false;
	if (jvm->version == 17 || jvm->version == 21)
		return facts->metadata != MISSING && facts->dependencies != MISSING;
	return jvm->version == 25 && facts->immutable_data != MISSING &&
	       facts->mutable_data != MISSING;
}

static bool read_heaps(struct runtime_process *process, const struct jvm_facts *facts,
		       struct hotspot_layout *vm)
{
	uint64_t list = peek_word(process, facts->heaps);
	uint64_t items = peek_word(process, list + facts->list_items);
	uint32_t count = process_u32(process, list + facts->list_length);

	if (!count || count > CODE_HEAPS)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint64_t heap = peek_word(process, items + 8 * i);
		uint64_t space = heap + facts->heap_memory;
		struct code_heap *to = &vm->heaps[i];

		to->start = peek_word(process, space + facts->space_start);
		to->size = peek_word(process, space + facts->space_end) - to->start;
		to->segment_map =
			peek_word(process, heap + facts->heap_segment_map + facts->space_start);
		vm->segment_shift = process_u32(process, heap + facts->heap_segment_shift);
		if (!to->start || to->size > MAX_CODE_HEAP_BYTES)
			return false;
	}
	return true;
}

static bool read_layout(struct runtime_process *process)
{
	struct jvm *jvm = process->state;
	const struct jvm_facts *facts = &jvm->facts;

	if (!jvm->has_facts && !(jvm->has_facts = read_facts(process))) {
		jvm->is_final = jvm->tables_seen_ns &&
				monotonic_ns() - jvm->tables_seen_ns > TABLES_GRACE_NS;
		return false;
	}
	/* The first reading may have met tables that the library was still filling in. */
	if (!has_interpreter(process, facts))
		return false;
	jvm->is_final = true;
	if (!read_facts(process))
		return false;
	jvm->version = process_u32(process, facts->version);

	uint64_t queue = peek_word(process, facts->interpreter);
	uint64_t head_bytes =
		facts->block_bytes + max_u64(facts->compile_id, facts->original_pc) + 4;
	struct hotspot_layout vm = {
		.interpreter_start = peek_word(process, queue + facts->queue_buffer),
		.interpreter_size = process_u32(process, queue + facts->queue_limit),
		.call_stub_return = peek_word(process, facts->call_stub_return),
		.block_bytes = facts->block_bytes,
		.block_used = facts->block_used,
		.head_bytes = head_bytes,
		.blob_size = facts->blob_size,
		.blob_header_size = facts->blob_header_size,
		.blob_frame_size = facts->blob_frame_size,
		.blob_frame_complete = facts->blob_frame_complete,
		.blob_code = facts->blob_code,
		.nmethod_bytes = facts->nmethod_bytes,
		.compile_id = facts->compile_id,
		.deopt_handler = facts->deopt_handler,
		.deopt_mh_handler = facts->deopt_mh_handler,
		.original_pc = facts->original_pc,
		.has_offsets = facts->immutable_data != MISSING,
		.stack_base = facts->stack_base,
		.anchor = facts->anchor,
		.wrapper_anchor = facts->wrapper_anchor,
		.const_method = facts->method_const,
		.const_method_bytes = facts->const_bytes,
		.constant_pool = facts->const_pool,
		.pool_holder = facts->pool_holder,
		.class_name = facts->class_name,
	};

	if (!is_known_version(jvm) || head_bytes >= BLOCK_HEAD_BYTES ||
	    !read_heaps(process, facts, &vm) || !heap_of(&vm, vm.call_stub_return))
		return false;
	*jvm_layout(process) = vm;
	return true;
}

bool jvm_read_layout(struct runtime_process *process)
{
	struct jvm *jvm = process->state;

	if (!jvm || !process->layout.sees_frames)
		return false;
	if (jvm_layout(process)->call_stub_return)
		return true;

	bool is_read = jvm->awaits_counters = read_layout(process);

	process->layout.sees_frames = is_read || !jvm->is_final;
	if (is_read || !process->layout.sees_frames)
		process_publish_layout(process);
	return is_read;
}
