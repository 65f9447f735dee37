#include "binary/kernel_lookup.h"

#include <linux/bpf.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/numbers.h"
#include "base/scoped.h"

#define NAME_BYTES 640 /* the kernel's longest symbol, and a module's name */

/* Shared with the program. */
struct exchange {
	uint64_t address;
	char name[NAME_BYTES];
};

struct kernel_lookup {
	int program;
	struct exchange *exchange;
};

/* Takes assignments to `attr`. The kernel wants all its other bytes zero. */
#define call_bpf(command, ...)                                       \
	({                                                           \
		union bpf_attr attr;                                 \
		memset(&attr, 0, sizeof(attr));                      \
		__VA_ARGS__;                                         \
		(int)syscall(SYS_bpf, command, &attr, sizeof(attr)); \
	})

static int create_cell(uint32_t size, uint32_t flags)
{
	return call_bpf(BPF_MAP_CREATE, attr.map_type = BPF_MAP_TYPE_ARRAY,
			attr.key_size = sizeof(uint32_t), attr.value_size = size,
			attr.max_entries = 1, attr.map_flags = flags);
}

/* The verifier takes a format only from a frozen map. */
static int create_format(void)
{
	static const char format[] = "%ps";
	static const uint32_t key = 0;
	scoped(fd) int fd = create_cell(sizeof(format), BPF_F_RDONLY_PROG);

	if (fd < 0 ||
	    call_bpf(BPF_MAP_UPDATE_ELEM, attr.map_fd = fd, attr.key = (uintptr_t)&key,
		     attr.value = (uintptr_t)format) < 0 ||
	    call_bpf(BPF_MAP_FREEZE, attr.map_fd = fd) < 0)
		return -1;
	return move_fd(fd);
}

#define SET(to, value)                                                       \
	{                                                                    \
		.code = BPF_ALU64 | BPF_MOV, .dst_reg = (to), .imm = (value) \
	}
#define POINT(to, fd, offset)              \
	{ .code = BPF_LD | BPF_DW,         \
	  .dst_reg = (to),                 \
	  .src_reg = BPF_PSEUDO_MAP_VALUE, \
	  .imm = (fd) },                   \
	{                                  \
		.imm = (offset)            \
	}

/* bpf_snprintf(exchange->name, NAME_BYTES, "%ps", &exchange->address, 8) */
static int load_program(int exchange, int format)
{
	const struct bpf_insn code[] = {
		POINT(BPF_REG_1, exchange, offsetof(struct exchange, name)),
		SET(BPF_REG_2, NAME_BYTES),
		POINT(BPF_REG_3, format, 0),
		POINT(BPF_REG_4, exchange, offsetof(struct exchange, address)),
		SET(BPF_REG_5, sizeof(uint64_t)),
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_snprintf },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	return call_bpf(BPF_PROG_LOAD, attr.prog_type = BPF_PROG_TYPE_SYSCALL,
			attr.prog_flags = BPF_F_SLEEPABLE, attr.insns = (uintptr_t)code,
			attr.insn_cnt = ARRAY_SIZE(code),
			attr.license = (uintptr_t) "Dual MIT/GPL");
}

struct kernel_lookup *kernel_lookup_create(void)
{
	scoped(fd) int exchange = create_cell(sizeof(struct exchange), BPF_F_MMAPABLE);
	scoped(fd) int format = create_format();
	scoped(fd) int program = exchange < 0 || format < 0 ? -1 : load_program(exchange, format);
	scoped(free) struct kernel_lookup *lookup = program < 0 ? NULL : malloc(sizeof(*lookup));

	if (!lookup)
		return NULL;
	lookup->exchange = mmap(NULL, sizeof(struct exchange), PROT_READ | PROT_WRITE, MAP_SHARED,
				exchange, 0);
	if (lookup->exchange == MAP_FAILED)
		return NULL;
	lookup->program = move_fd(program);
	return move(lookup);
}

void kernel_lookup_destroy(struct kernel_lookup *lookup)
{
	if (!lookup)
		return;
	munmap(lookup->exchange, sizeof(struct exchange));
	close(lookup->program);
	free(lookup);
}

/* The kernel prints "name", "name [module]", or the address where it knows no symbol. */
const char *kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address)
{
	char *name = lookup->exchange->name;

	lookup->exchange->address = address;
	name[0] = '\0';
	if (call_bpf(BPF_PROG_TEST_RUN, attr.test.prog_fd = lookup->program) < 0)
		return NULL;
	*strchrnul(name, ' ') = '\0';
	return name[0] && name[0] != '0' ? name : NULL;
}
