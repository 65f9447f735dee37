#include "binary/vdso.h"

#include <spawn.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/numbers.h"

#define MAX_VDSO_BYTES (64 * KIB)

/* The section headers come last in the image. */
struct binary *vdso_open_native(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;
	return binary_from_bytes(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr),
				 VDSO_PATH);
}

static bool read_memory(uint32_t pid, uint64_t address, void *bytes, size_t size)
{
	struct iovec local = { bytes, size };
	struct iovec remote = { (void *)address, size };

	return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static struct binary *copy_from_process(uint32_t pid, uint64_t address)
{
	Elf32_Ehdr header;

	if (!read_memory(pid, address, &header, sizeof(header)) ||
	    header.e_ident[EI_CLASS] != ELFCLASS32)
		return NULL;

	size_t size = header.e_shoff + header.e_shnum * sizeof(Elf32_Shdr);
	scoped(free) void *bytes = size <= MAX_VDSO_BYTES ? malloc(size) : NULL;

	if (!bytes || !read_memory(pid, address, bytes, size))
		return NULL;
	return binary_from_bytes(bytes, size, VDSO_PATH);
}

#define COPIER_ADDRESS 0x8048000

/* A 32-bit x86 program that writes its vDSO out. It expects one argument and no environment. */
static const struct copier {
	Elf32_Ehdr header;
	Elf32_Phdr segment;
	char code[32];
} copier = {
	.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB,
				 EV_CURRENT },
		    .e_type = ET_EXEC,
		    .e_machine = EM_386,
		    .e_version = EV_CURRENT,
		    .e_entry = COPIER_ADDRESS + offsetof(struct copier, code),
		    .e_phoff = offsetof(struct copier, segment),
		    .e_ehsize = sizeof(Elf32_Ehdr),
		    .e_phentsize = sizeof(Elf32_Phdr),
		    .e_phnum = 1 },
	.segment = { .p_type = PT_LOAD,
		     .p_vaddr = COPIER_ADDRESS,
		     .p_filesz = sizeof(struct copier),
		     .p_memsz = sizeof(struct copier),
		     .p_flags = PF_R | PF_X },
	.code = "\x8d\x74\x24\x10"     /* lea 16(%esp),%esi: the auxiliary vector */
		"\xad\x92\xad"	       /* 1: its next type into %edx, its value into %eax */
		"\x83\xfa\x21\x75\xf8" /* cmp $AT_SYSINFO_EHDR,%edx; jne 1b */
		"\x91"		       /* xchg %eax,%ecx */
		"\xba\x00\x00\x01\x00" /* mov $0x10000,%edx: it stops where the memory ends */
		"\x6a\x01\x5b"	       /* %ebx = 1 */
		"\x6a\x04\x58\xcd\x80" /* write */
		"\x6a\x01\x58\xcd\x80" /* exit */
};

static struct binary *copy_from_new_process(void)
{
	scoped(fd) int program = memfd_create("vdso-copier", MFD_CLOEXEC);
	scoped(fd) int image = memfd_create("vdso", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	struct binary *binary = NULL;
	struct cb_error ignored;
	char path[48];
	pid_t pid;

	if (program < 0 || image < 0 || write(program, &copier, sizeof(copier)) != sizeof(copier) ||
	    posix_spawn_file_actions_init(&actions) != 0)
		return NULL;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", program);
	if (posix_spawn_file_actions_adddup2(&actions, image, STDOUT_FILENO) == 0 &&
	    posix_spawn(&pid, path, &actions, NULL, (char *[]){ path, NULL }, (char *[]){ NULL }) ==
		    0) {
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
		binary_from_fd(move_fd(image), VDSO_PATH, &binary, &ignored);
	}
	posix_spawn_file_actions_destroy(&actions);
	return binary;
}

/* On x86 every 32-bit syscall goes through it, so a process that has ended needs it too. */
struct binary *vdso_open_compat(uint32_t pid, uint64_t address)
{
	return copy_from_process(pid, address) ?: copy_from_new_process();
}
