#include "binary/binary.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "base/vec.h"
#include "binary/build_id.h"

#define MAX_SEGMENTS 256
#define MAX_NOTE_BYTES 4096
#define PERF_BUILD_ID_BYTES 20
#define OUR_BYTE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB)

struct segment {
	uint64_t offset;
	uint64_t address;
	uint64_t size;
};

struct binary {
	atomic_uint references;
	int fd;
	struct root_folder root;
	char *path;
	struct file_status status;
	struct file_status origin; /* the same, unless this is a copy */
	uint64_t copied_bytes;
	Elf64_Ehdr header;
	VEC(struct segment) segments;
	bool has_interpreter;
	size_t build_id_size;
	uint8_t build_id[LONGEST_BUILD_ID_BYTES];
};

static atomic_uint_fast64_t all_copied_bytes;

bool binary_read(const struct binary *binary, uint64_t offset, void *bytes, size_t size)
{
	if (offset > binary_size(binary) || size > binary_size(binary) - offset)
		return false;
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(binary->fd, (char *)bytes + done, size - done, offset + done);

		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}

static bool read_header(struct binary *binary)
{
	Elf64_Ehdr *header = &binary->header;
	Elf32_Ehdr narrow;

	if (!binary_read(binary, 0, header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_DATA] != OUR_BYTE_ORDER)
		return false;
	if (!binary_is_32_bit(binary))
		return header->e_ident[EI_CLASS] == ELFCLASS64;
	memcpy(&narrow, header, sizeof(narrow));
	header->e_entry = narrow.e_entry;
	header->e_phoff = narrow.e_phoff;
	header->e_shoff = narrow.e_shoff;
	header->e_flags = narrow.e_flags;
	header->e_ehsize = narrow.e_ehsize;
	header->e_phentsize = narrow.e_phentsize;
	header->e_phnum = narrow.e_phnum;
	header->e_shentsize = narrow.e_shentsize;
	header->e_shnum = narrow.e_shnum;
	header->e_shstrndx = narrow.e_shstrndx;
	return true;
}

static Elf64_Phdr widen_segment(const Elf32_Phdr *narrow)
{
	return (Elf64_Phdr){ .p_type = narrow->p_type,
			     .p_offset = narrow->p_offset,
			     .p_vaddr = narrow->p_vaddr,
			     .p_filesz = narrow->p_filesz,
			     .p_align = narrow->p_align };
}

static void read_build_id(struct binary *binary, const Elf64_Phdr *segment)
{
	uint8_t notes[MAX_NOTE_BYTES];
	size_t size = min_u64(segment->p_filesz, sizeof(notes));

	if (!binary_read(binary, segment->p_offset, notes, size))
		return;

	const uint8_t *id =
		build_id_in_notes(notes, size, segment->p_align, &binary->build_id_size);

	if (id)
		memcpy(binary->build_id, id, binary->build_id_size);
}

static int read_segments(struct binary *binary, struct cb_error *err)
{
	union {
		Elf64_Phdr wide[MAX_SEGMENTS];
		Elf32_Phdr narrow[MAX_SEGMENTS];
	} table;
	bool is_narrow = binary_is_32_bit(binary);
	size_t count = binary->header.e_phnum;

	if (count > MAX_SEGMENTS ||
	    !binary_read(binary, binary->header.e_phoff, &table,
			 count * (is_narrow ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr))))
		return error_set(err, -ENOEXEC, "%s has damaged program headers", binary->path);
	for (size_t i = 0; i < count; i++) {
		Elf64_Phdr header = is_narrow ? widen_segment(&table.narrow[i]) : table.wide[i];
		struct segment segment = { header.p_offset, header.p_vaddr, header.p_filesz };

		binary->has_interpreter |= header.p_type == PT_INTERP;
		if (header.p_type == PT_NOTE && !binary->build_id_size)
			read_build_id(binary, &header);
		if (header.p_type == PT_LOAD && !vec_push(&binary->segments, segment))
			return error_no_memory(err);
	}
	return 0;
}

int binary_from_fd(int fd, const char *path, struct binary **out, struct cb_error *err)
{
	scoped(binary) struct binary *binary = calloc(1, sizeof(*binary));

	if (!binary) {
		close(fd);
		return error_no_memory(err);
	}
	binary->references = 1;
	binary->fd = fd;
	binary->root.fd = OUR_ROOT;
	binary->path = strdup(path);
	if (!binary->path)
		return error_no_memory(err);
	if (!file_status_of(fd, &binary->status))
		return error_errno(err, "stat %s", path);
	binary->origin = binary->status;
	if (!S_ISREG(binary->status.mode) || !read_header(binary))
		return error_set(err, -ENOEXEC, "%s is not an ELF file for this machine", path);
	TRY(read_segments(binary, err));
	*out = move(binary);
	return 0;
}

struct binary *binary_from_bytes(const void *bytes, size_t size, const char *path)
{
	scoped(fd) int fd = memfd_create("binary", MFD_CLOEXEC);
	struct binary *binary = NULL;
	struct cb_error ignored;

	if (fd >= 0 && write(fd, bytes, size) == (ssize_t)size)
		binary_from_fd(move_fd(fd), path, &binary, &ignored);
	return binary;
}

struct binary *binary_ref(struct binary *binary)
{
	binary->references++;
	return binary;
}

void binary_unref(struct binary *binary)
{
	if (!binary || --binary->references)
		return;
	cleanup_fd(&binary->fd);
	root_folder_deinit(&binary->root);
	all_copied_bytes -= binary->copied_bytes;
	vec_deinit(&binary->segments);
	free(binary->path);
	free(binary);
}

const uint8_t *binary_build_id(const struct binary *binary, size_t *size)
{
	*size = binary->build_id_size;
	return binary->build_id;
}

bool binary_has_build_id(const struct binary *binary, const uint8_t *id, size_t size)
{
	bool size_fits = size == binary->build_id_size || size == PERF_BUILD_ID_BYTES;

	return binary->build_id_size && size_fits && memcmp(binary->build_id, id, size) == 0;
}

static bool has_same_contents(const struct file_status *a, const struct file_status *b)
{
	return a->inode == b->inode && a->size == b->size && a->written_ns == b->written_ns;
}

bool binary_is_unchanged(const struct binary *binary)
{
	struct file_status now;

	return file_status_of(binary->fd, &now) && has_same_contents(&now, &binary->status);
}

const struct file_status *binary_origin(const struct binary *binary)
{
	return &binary->origin;
}

void binary_mark_copy(struct binary *binary, const struct file_status *origin, uint64_t bytes)
{
	binary->origin = *origin;
	binary->copied_bytes = bytes;
	all_copied_bytes += bytes;
}

uint64_t binary_copied_bytes(void)
{
	return all_copied_bytes;
}

bool binary_is_same(const struct binary *a, const struct binary *b)
{
	if (a->build_id_size)
		return binary_has_build_id(b, a->build_id, a->build_id_size);
	return has_same_contents(&a->origin, &b->origin);
}

Elf *binary_begin_elf(const struct binary *binary)
{
	/* libelf allocates for each section, and this form of the count can say billions. */
	bool has_extended_count = !binary->header.e_shnum && binary->header.e_shoff;

	if (has_extended_count || !binary_is_unchanged(binary))
		return NULL;
	elf_version(EV_CURRENT);
	return elf_begin(binary->fd, ELF_C_READ, NULL);
}

bool binary_address(const struct binary *binary, uint64_t offset, uint64_t *address)
{
	vec_for_each(segment, &binary->segments) {
		if (offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

bool binary_offset(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	vec_for_each(segment, &binary->segments) {
		if (address - segment->address < segment->size) {
			*offset = address - segment->address + segment->offset;
			return true;
		}
	}
	return false;
}

bool binary_is_32_bit(const struct binary *binary)
{
	return binary->header.e_ident[EI_CLASS] == ELFCLASS32;
}

bool binary_is_program(const struct binary *binary)
{
	return binary->has_interpreter || binary->header.e_type == ET_EXEC;
}

uint64_t binary_entry(const struct binary *binary)
{
	return binary->header.e_entry;
}

uint16_t binary_machine(const struct binary *binary)
{
	return binary->header.e_machine;
}

uint64_t binary_size(const struct binary *binary)
{
	return binary->status.size;
}

const char *binary_path(const struct binary *binary)
{
	return binary->path;
}

int binary_fd(const struct binary *binary)
{
	return binary->fd;
}

const struct root_folder *binary_root(const struct binary *binary)
{
	return &binary->root;
}

void binary_set_root(struct binary *binary, const struct root_folder *root)
{
	binary->root = root_folder_copy(root);
}

const Elf64_Ehdr *binary_header(const struct binary *binary)
{
	return &binary->header;
}
