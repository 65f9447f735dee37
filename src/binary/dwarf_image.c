#include "binary/dwarf_image.h"

#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/numbers.h"
#include "base/user.h"
#include "binary/safe_open.h"

#define COMPRESSION_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc has from 2.37 on */
#define NAME_BYTES 24

static const char section_names[][NAME_BYTES] = {
	"",
	".shstrtab",
	".debug_info",
	".debug_abbrev",
	".debug_aranges",
	".debug_line",
	".debug_line_str",
	".debug_str",
	".debug_str_offsets",
	".debug_addr",
	".debug_ranges",
	".debug_rnglists",
};

#define NAMES_INDEX 1
#define FIRST_PART 2

/* The start of the ELF file that we make in memory. */
struct front {
	Elf64_Ehdr file;
	Elf64_Shdr sections[ARRAY_SIZE(section_names)];
	char names[sizeof(section_names)];
};

/* A section on its way from the file to the image. */
struct part {
	uint64_t file_offset;
	uint64_t file_bytes;
	uint32_t compression; /* 0 for none */
	uint64_t size;
	uint64_t image_offset;
};

static struct part describe(const struct sections *sections, const char *name)
{
	const Elf64_Shdr *section = sections_find(sections, name);
	bool is_narrow = binary_is_32_bit(sections->binary);
	size_t header_size = is_narrow ? sizeof(Elf32_Chdr) : sizeof(Elf64_Chdr);
	union {
		Elf32_Chdr narrow;
		Elf64_Chdr wide;
	} header;

	if (!section)
		return (struct part){};
	if (!(section->sh_flags & SHF_COMPRESSED))
		return (struct part){ section->sh_offset, section->sh_size, 0, section->sh_size };
	if (section->sh_size <= header_size ||
	    !binary_read(sections->binary, section->sh_offset, &header, header_size) ||
	    !header.wide.ch_type)
		return (struct part){};
	return (struct part){ section->sh_offset + header_size, section->sh_size - header_size,
			      header.wide.ch_type,
			      is_narrow ? header.narrow.ch_size : header.wide.ch_size };
}

static bool inflate_zlib(const void *packed, const struct part *part, void *out)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool ok = inflater && libdeflate_zlib_decompress(inflater, packed, part->file_bytes, out,
							 part->size, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return ok;
}

static bool copy_part(const struct binary *binary, const struct part *part, void *out)
{
	if (!part->compression)
		return binary_read(binary, part->file_offset, out, part->size);
	if (part->file_bytes > 2 * part->size + KIB)
		return false;

	scoped(free) void *packed = malloc(part->file_bytes);

	if (!packed || !binary_read(binary, part->file_offset, packed, part->file_bytes))
		return false;
	if (part->compression == COMPRESSION_ZSTD)
		return ZSTD_decompress(out, part->size, packed, part->file_bytes) == part->size;
	return part->compression == ELFCOMPRESS_ZLIB && inflate_zlib(packed, part, out);
}

/* Reading a mapping beyond the end of its file would kill us. */
static bool is_safe_to_map(const struct binary *binary)
{
	struct stat status;

	return binary_root(binary) == OUR_ROOT && fstat(binary_fd(binary), &status) == 0 &&
	       !(status.st_mode & S_IWOTH) &&
	       (status.st_uid == 0 || status.st_uid == invoking_user().uid);
}

/* Places the parts that are to be copied. A NUL after each ends a string that runs on. */
static bool lay_out(struct dwarf_image *image, struct part *parts, bool maps, uint64_t max_bytes)
{
	uint64_t end = sizeof(struct front);

	for (size_t i = FIRST_PART; i < ARRAY_SIZE(section_names); i++) {
		parts[i].image_offset = 0;
		if (maps && !parts[i].compression)
			continue;
		if (parts[i].size > max_bytes)
			return false;
		parts[i].image_offset = end;
		end = align_up(end + parts[i].size + 1, sizeof(uint64_t));
	}
	image->copied_bytes = align_up(end, getpagesize());
	return end <= max_bytes;
}

static bool reserve(struct dwarf_image *image, const struct binary *binary, bool maps)
{
	/* A page of zeroes follows the file, for the same reason. */
	size_t size = image->copied_bytes + (maps ? binary_size(binary) + 2 * getpagesize() : 0);
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return false;
	image->memory = memory;
	image->size = size;
	/* Both only save page faults. */
	madvise(memory, image->copied_bytes, MADV_HUGEPAGE);
	madvise(memory, image->copied_bytes, MADV_POPULATE_WRITE);
	return !maps || mmap(image->memory + image->copied_bytes, binary_size(binary), PROT_READ,
			     MAP_PRIVATE | MAP_FIXED, binary_fd(binary), 0) != MAP_FAILED;
}

static void write_front(struct front *front, const struct binary *binary)
{
	front->file = (Elf64_Ehdr){ .e_type = ET_DYN,
				    .e_machine = binary_machine(binary),
				    .e_version = EV_CURRENT,
				    .e_shoff = offsetof(struct front, sections),
				    .e_ehsize = sizeof(Elf64_Ehdr),
				    .e_shentsize = sizeof(Elf64_Shdr),
				    .e_shnum = ARRAY_SIZE(section_names),
				    .e_shstrndx = NAMES_INDEX };
	memcpy(front->file.e_ident, binary_header(binary)->e_ident, EI_NIDENT);
	front->file.e_ident[EI_CLASS] = ELFCLASS64;
	memcpy(front->names, section_names, sizeof(section_names));
	front->sections[NAMES_INDEX] = (Elf64_Shdr){ .sh_name = NAMES_INDEX * NAME_BYTES,
						     .sh_type = SHT_STRTAB,
						     .sh_offset = offsetof(struct front, names),
						     .sh_size = sizeof(section_names) };
}

static bool fill(struct dwarf_image *image, const struct binary *binary, const struct part *parts)
{
	struct front *front = (struct front *)image->memory;

	write_front(front, binary);
	for (size_t i = FIRST_PART; i < ARRAY_SIZE(section_names); i++) {
		const struct part *part = &parts[i];

		if (!part->size)
			continue;
		if (part->image_offset &&
		    !copy_part(binary, part, image->memory + part->image_offset))
			return false;
		front->sections[i] = (Elf64_Shdr){
			.sh_name = i * NAME_BYTES,
			.sh_type = SHT_PROGBITS,
			.sh_offset = part->image_offset ?: image->copied_bytes + part->file_offset,
			.sh_size = part->size,
		};
	}
	return true;
}

bool dwarf_image_init(struct dwarf_image *image, const struct sections *sections,
		      uint64_t max_bytes)
{
	const struct binary *binary = sections->binary;
	struct part parts[ARRAY_SIZE(section_names)] = {};

	*image = (struct dwarf_image){};
	for (size_t i = FIRST_PART; i < ARRAY_SIZE(section_names); i++)
		parts[i] = describe(sections, section_names[i]);

	bool maps = !lay_out(image, parts, false, max_bytes);

	if (maps && !(is_safe_to_map(binary) && lay_out(image, parts, true, max_bytes)))
		return false;
	if (!reserve(image, binary, maps) || !fill(image, binary, parts))
		return false;
	elf_version(EV_CURRENT);
	image->elf = elf_memory((char *)image->memory, image->size);
	image->dwarf = image->elf ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
	return image->dwarf;
}

void dwarf_image_deinit(struct dwarf_image *image)
{
	dwarf_end(image->dwarf);
	elf_end(image->elf);
	if (image->memory)
		munmap(image->memory, image->size);
	*image = (struct dwarf_image){};
}

void dwarf_image_trim(const struct dwarf_image *image)
{
	if (dwarf_image_is_mapped(image))
		madvise(image->memory + image->copied_bytes, image->size - image->copied_bytes,
			MADV_DONTNEED);
}
