#include "formats/optick/chains.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#define FIRST_USER_ADDRESS 0x1000
#define FIRST_KERNEL_ADDRESS 0xffff800000001000
#define ADDRESSES (1ULL << 32)

static const struct module_id user_code = { .path = "[optick]" };
static const struct module_id kernel_code = { .path = "[kernel.kallsyms]" };

enum role {
	ROLE_USER,
	ROLE_KERNEL,
	ROLE_KERNEL_LEAF,
	ROLE_SCOPE
};

struct frame_key {
	uint64_t value; /* an address of the capture, or a scope's description */
	uint64_t role;
};

void optick_chains_init(struct optick_chains *chains, const struct optick_capture *capture,
			const struct sink *sink)
{
	bool is_verified = *optick_fact(capture, OPTICK_KEY_VERIFIED);

	*chains = (struct optick_chains){
		.capture = capture,
		.sink = sink,
		.state = is_verified ? STACK_COMPLETE : STACK_UNVERIFIED,
		.frames.value_size = sizeof(uint64_t), /* the new address; 0 if it is ignored */
	};
}

int optick_chains_map(struct optick_chains *chains, const struct event *at, struct cb_error *err)
{
	struct event event = {
		EVENT_MMAP,  0,
		at->pid,     at->tid,
		at->time_ns, .mmap = { FIRST_USER_ADDRESS, ADDRESSES, .module = user_code }
	};

	TRY(sink_write(chains->sink, &event, err));
	if (chains->frames.values.count)
		return 0;
	event.pid = event.tid = KERNEL_PID;
	event.mmap = (struct mmap_event){ FIRST_KERNEL_ADDRESS, ADDRESSES, .module = kernel_code };
	return sink_write(chains->sink, &event, err);
}

static int compare_with_module(const void *key, const void *item)
{
	const struct optick_module *module = item;
	uint64_t address = *(const uint64_t *)key;

	return address < module->base ? -1 : address - module->base >= module->size;
}

static void name_address(const struct optick_capture *capture, uint64_t address, char *name,
			 size_t size)
{
	const struct optick_module *module = NULL;

	if (capture->modules.count)
		module = bsearch(&address, capture->modules.items, capture->modules.count,
				 sizeof(*module), compare_with_module);
	if (!module) {
		snprintf(name, size, "%#" PRIx64, address);
		return;
	}

	const char *file = module->path + strlen(module->path);

	while (file > module->path && !strchr("/\\", file[-1]))
		file--;
	snprintf(name, size, "%.*s+%#" PRIx64, NAME_MAX, file, address - module->base);
}

static int send_name(struct optick_chains *chains, struct frame_key key, uint64_t address,
		     const struct event *at, struct cb_error *err)
{
	const struct source_location *symbol =
		intern_find(&chains->capture->symbols, &key.value, sizeof(key.value));
	char text[NAME_MAX + 32];
	struct source_location location = { text, "" };
	struct event event = { EVENT_NAME,
			       0,
			       at->pid,
			       at->tid,
			       at->time_ns,
			       .name = { user_code, address - FIRST_USER_ADDRESS,
					 key.role == ROLE_KERNEL_LEAF, &location, 1 } };

	if (key.role == ROLE_SCOPE)
		location.function = optick_description(chains->capture, key.value);
	else if (symbol && *symbol->function)
		location = *symbol;
	else
		name_address(chains->capture, key.value, text, sizeof(text));
	if (address & OPTICK_KERNEL_BIT) {
		event.pid = event.tid = KERNEL_PID;
		event.name.module = kernel_code;
		event.name.offset = address;
	}
	return sink_write(chains->sink, &event, err);
}

static int find_address(struct optick_chains *chains, struct frame_key key, const struct event *at,
			uint64_t *out, struct cb_error *err)
{
	bool is_kernel = key.role == ROLE_KERNEL || key.role == ROLE_KERNEL_LEAF;
	bool is_new;
	uint64_t *address = intern(&chains->frames, &key, sizeof(key), &is_new);

	if (!address)
		return error_no_memory(err);
	if (is_new && (key.role == ROLE_SCOPE || !optick_is_ignored(chains->capture, key.value))) {
		*address = (is_kernel ? FIRST_KERNEL_ADDRESS : FIRST_USER_ADDRESS) +
			   chains->frames.values.count;
		TRY(send_name(chains, key, *address, at, err));
	}
	*out = *address;
	return 0;
}

int optick_scope_address(struct optick_chains *chains, uint32_t description, const struct event *at,
			 uint64_t *address, struct cb_error *err)
{
	return find_address(chains, (struct frame_key){ description, ROLE_SCOPE }, at, address,
			    err);
}

int optick_chain(struct optick_chains *chains, const struct optick_stack *stack,
		 struct event *event, struct cb_error *err)
{
	struct chain chain = { chains->kernel, chains->user, .state = chains->state };

	for (uint64_t i = 0; i < stack->depth; i++) {
		struct frame_key key = { optick_address(stack, i), ROLE_USER };
		uint64_t address;

		if (key.value == OPTICK_INCOMPLETE_ADDRESS || chain.user_count == MAX_USER_FRAMES) {
			chain.state = STACK_INCOMPLETE;
			break;
		}
		if ((key.value & OPTICK_KERNEL_BIT) && !chain.user_count)
			key.role = chain.kernel_count ? ROLE_KERNEL : ROLE_KERNEL_LEAF;
		TRY(find_address(chains, key, event, &address, err));
		if (address && key.role == ROLE_USER)
			chains->user[chain.user_count++] = address;
		else if (address && chain.kernel_count < MAX_KERNEL_FRAMES)
			chains->kernel[chain.kernel_count++] = address;
	}
	if (!chain.user_count && chain.state != STACK_INCOMPLETE)
		chain.state = STACK_NOT_TAKEN;
	event->chain = chain;
	return 0;
}
