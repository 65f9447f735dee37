#include "binary/vdso.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/numbers.h"

#define MAX_VDSO_BYTES (64 * KIB)

static struct binary *binary_from_bytes(const void *bytes, size_t size)
{
	scoped(fd) int fd = memfd_create("vdso", MFD_CLOEXEC);
	struct binary *binary = NULL;
	struct cb_error ignored;

	if (fd >= 0 && write(fd, bytes, size) == (ssize_t)size)
		binary_from_fd(move_fd(fd), VDSO_PATH, &binary, &ignored);
	return binary;
}

/* The section headers come last in the image. */
struct binary *vdso_open_native(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;
	return binary_from_bytes(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
}

static bool read_memory(uint32_t pid, uint64_t address, void *bytes, size_t size)
{
	struct iovec local = { bytes, size };
	struct iovec remote = { (void *)address, size };

	return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

struct binary *vdso_open_compat(uint32_t pid, uint64_t address)
{
	Elf32_Ehdr header;

	if (!read_memory(pid, address, &header, sizeof(header)) ||
	    header.e_ident[EI_CLASS] != ELFCLASS32)
		return NULL;

	size_t size = header.e_shoff + header.e_shnum * sizeof(Elf32_Shdr);
	scoped(free) void *bytes = size <= MAX_VDSO_BYTES ? malloc(size) : NULL;

	if (!bytes || !read_memory(pid, address, bytes, size))
		return NULL;
	return binary_from_bytes(bytes, size);
}
