/*
 * What a frame stands for. It is read after the frame was seen, while the JVM runs on, so the code
 * must still have the frame's identity when the reading is done.
 */
#include "base/numbers.h"
#include "runtimes/hotspot/jvm.h"

#define MAX_INLINED 64
#define MAX_SCOPE_HEAD_BYTES 15
#define MAX_STUB_NAME_BYTES 128

/* A PcDesc. An nmethod has one for each call that it makes, in the order of their addresses. */
struct pc_descriptor {
	int32_t pc_offset; /* of the return address, from the start of the code */
	int32_t scope;	   /* an offset into the scopes; 0 for none */
	int32_t objects, flags;
};

struct span {
	uint64_t start, end;
};

struct nmethod {
	uint64_t method;
	uint32_t code_offset;
	struct span calls, scopes, metadata;
};

struct site_draft {
	bool is_known_call, rebuilds_callers;
	uint32_t count;
	struct source_location frames[MAX_INLINED];
};

static bool add_method(struct runtime_process *process, uint64_t method, uint32_t bytecode,
		       struct site_draft *site)
{
	bool is_hidden;

	if (!jvm_read_method(process, method, bytecode, &site->frames[site->count], &is_hidden))
		return false;
	site->count += !is_hidden;
	return true;
}

static struct nmethod read_nmethod(struct runtime_process *process, const struct hotspot_cursor *at)
{
	const struct hotspot_layout *vm = jvm_layout(process);
	const struct jvm_facts *facts = &((struct jvm *)process->state)->facts;
	uint64_t blob = at->blob;
	uint32_t calls = blob_u32(vm, at, facts->scope_pcs);
	uint32_t scopes = blob_offset(vm, at, facts->scope_data);
	struct nmethod code = { peek_word(process, blob + facts->nmethod_method),
				blob_offset(vm, at, vm->blob_code) };

	if (!vm->has_offsets) {
		code.metadata =
			(struct span){ blob + blob_u32(vm, at, facts->metadata), blob + scopes };
		code.scopes = (struct span){ blob + scopes, blob + calls };
		code.calls =
			(struct span){ blob + calls, blob + blob_u32(vm, at, facts->dependencies) };
		return code;
	}

	uint64_t fixed = peek_word(process, blob + facts->immutable_data);
	uint64_t changing = peek_word(process, blob + facts->mutable_data);

	code.calls = (struct span){ fixed + calls, fixed + scopes };
	code.scopes =
		(struct span){ fixed + scopes, fixed + blob_u32(vm, at, facts->immutable_bytes) };
	code.metadata = (struct span){ changing + blob_u32(vm, at, facts->relocation_bytes),
				       changing + blob_u32(vm, at, facts->mutable_bytes) };
	return code;
}

/* The innermost scope of the call that returns to `pc_offset`, or 0. */
static uint32_t find_scope(struct runtime_process *process, const struct nmethod *code,
			   int32_t pc_offset)
{
	struct pc_descriptor entry;
	uint64_t low = 0, high = (code->calls.end - code->calls.start) / sizeof(entry);

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (!process_read(process, code->calls.start + middle * sizeof(entry), &entry,
				  sizeof(entry)))
			return 0;
		if (entry.pc_offset == pc_offset)
			return entry.scope;
		if (entry.pc_offset < pc_offset)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

/* A scope starts with its caller's offset, its method's number, and its bytecode's index plus 1. */
static bool add_scopes(struct runtime_process *process, const struct nmethod *code, uint32_t scope,
		       struct site_draft *site)
{
	uint64_t method = 0;

	for (size_t depth = 0; scope; depth++) {
		uint8_t bytes[MAX_SCOPE_HEAD_BYTES];

		if (depth == MAX_INLINED || scope >= code->scopes.end - code->scopes.start)
			return false;

		size_t size = process_read_some(process, code->scopes.start + scope, bytes,
						sizeof(bytes));
		struct cursor in = cursor_over(bytes, size, 0, false);

		scope = jvm_decode_number(process->state, &in);

		uint64_t number = jvm_decode_number(process->state, &in);
		uint32_t bytecode = jvm_decode_number(process->state, &in);

		if (in.missing_bytes || !number ||
		    8 * number > code->metadata.end - code->metadata.start)
			return false;
		method = peek_word(process, code->metadata.start + 8 * (number - 1));
		/* Before the first bytecode, a synchronized method takes its lock. */
		if (!add_method(process, method, bytecode - !!bytecode, site))
			return false;
	}
	return method == code->method;
}

static bool find_nmethod(struct runtime_process *process, const struct runtime_frame *frame,
			 struct hotspot_cursor *at)
{
	const struct hotspot_layout *vm = jvm_layout(process);
	struct hotspot_memory memory = { process };

	return read_block(&memory, vm, at, frame->code - vm->block_bytes, frame->code) &&
	       is_nmethod(vm, at) && blob_u32(vm, at, vm->compile_id) == frame->extra;
}

/* Between calls, the JVM has no record of what was inlined, or of the line. */
static bool read_compiled(struct runtime_process *process, const struct runtime_frame *frame,
			  struct site_draft *site)
{
	struct hotspot_cursor at = {};

	if (!find_nmethod(process, frame, &at))
		return false;

	struct nmethod code = read_nmethod(process, &at);
	bool made_call = !(frame->flags & HOTSPOT_INTERRUPTED);
	uint32_t scope = made_call ? find_scope(process, &code,
						(int32_t)(frame->position - code.code_offset))
				   : 0;

	site->is_known_call = scope || (made_call && jvm_method_is_native(process, code.method));
	return (scope ? add_scopes(process, &code, scope, site)
		      : add_method(process, code.method, NO_BYTECODE, site)) &&
	       find_nmethod(process, frame, &at);
}

static bool read_interpreted(struct runtime_process *process, const struct runtime_frame *frame,
			     struct site_draft *site)
{
	const struct hotspot_layout *vm = jvm_layout(process);
	struct hotspot_memory memory = { process };

	site->is_known_call = true;
	return add_method(process, frame->code, frame->position, site) &&
	       class_check(&memory, vm, peek_word(process, frame->code + vm->const_method)) ==
		       (uint32_t)frame->extra;
}

/* A stub is the JVM's own code. It is shown only where it was running. */
static bool read_stub(struct runtime_process *process, const struct runtime_frame *frame,
		      struct site_draft *site)
{
	struct jvm *jvm = process->state;
	char name[MAX_STUB_NAME_BYTES];

	if (!process_string(process, peek_word(process, frame->code + jvm->facts.blob_name), name,
			    sizeof(name)))
		return false;
	site->is_known_call = !(frame->flags & HOTSPOT_INTERRUPTED);
	site->rebuilds_callers =
		!strcmp(name, "DeoptimizationBlob") || !strcmp(name, "UncommonTrapBlob");
	if (site->is_known_call)
		return true;
	site->frames[site->count++] = (struct source_location){ jvm_keep_string(jvm, name), "" };
	return site->frames[0].function;
}

static bool read_site(struct runtime_process *process, const struct runtime_frame *frame,
		      struct site_draft *site)
{
	switch (frame->flags & HOTSPOT_KIND_MASK) {
	case HOTSPOT_COMPILED:
		return read_compiled(process, frame, site);
	case HOTSPOT_INTERPRETED:
		return read_interpreted(process, frame, site);
	default:
		return read_stub(process, frame, site);
	}
}

const struct java_site *jvm_site(struct runtime_process *process, const struct runtime_frame *frame)
{
	struct jvm *jvm = process->state;
	bool is_anywhere = frame->flags == (HOTSPOT_COMPILED | HOTSPOT_INTERRUPTED);
	uint64_t key = mix(mix(mix(frame->code, frame->flags), frame->extra),
			   is_anywhere ? 0 : frame->position);
	struct java_site *site = map_get(&jvm->sites, key);
	struct site_draft draft;

	if (site)
		return site;
	memset(&draft, 0, offsetof(struct site_draft, frames));
	if (!read_site(process, frame, &draft))
		return NULL;

	size_t frames_bytes = draft.count * sizeof(*draft.frames);

	if (!(site = map_add_zeroed(&jvm->sites, key, sizeof(*site) + frames_bytes)))
		return NULL;
	*site = (struct java_site){ draft.is_known_call, draft.rebuilds_callers, draft.count };
	memcpy(site->frames, draft.frames, frames_bytes);
	jvm->cached_bytes += frames_bytes + 64;
	return site;
}

void jvm_forget_sites(struct jvm *jvm)
{
	map_deinit(&jvm->sites, free);
	intern_deinit(&jvm->strings);
	jvm->cached_bytes = 0;
}
