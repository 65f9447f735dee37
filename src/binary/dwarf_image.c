#include "binary/dwarf_image.h"

#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/numbers.h"
#include "binary/sections.h"

#define COMPRESSION_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc has from 2.37 on */
#define NAME_BYTES 24
#define MAX_PLAIN_COPY_BYTES (24 * MIB) /* more than this is mapped, where it can be */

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
	".debug_ranges",
	".debug_rnglists",
	".debug_addr",
	".debug_frame",
};

#define NAMES_INDEX 1
#define FIRST_PART 2
#define ADDRESSES_INDEX (ARRAY_SIZE(section_names) - 2)
#define FRAMES_INDEX (ARRAY_SIZE(section_names) - 1)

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
	const void *bytes; /* unless NULL, it is copied from here */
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
	if (part->bytes)
		return memcpy(out, part->bytes, part->size);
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
	/* A page of zeroes follows the file, to end a string that runs on. */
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

static bool build(struct dwarf_image *image, const struct binary *binary, struct part *parts,
		  bool may_map, uint64_t max_bytes)
{
	bool maps =
		may_map && !lay_out(image, parts, false, min_u64(max_bytes, MAX_PLAIN_COPY_BYTES));

	if (!lay_out(image, parts, maps, max_bytes))
		return false;
	if (!reserve(image, binary, maps) || !fill(image, binary, parts))
		return false;
	elf_version(EV_CURRENT);
	image->elf = elf_memory((char *)image->memory, image->size);
	image->dwarf = image->elf ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
	return image->dwarf;
}

/* Describes the sections from `first` up to `end`, under their names with `suffix`. */
static void describe_all(const struct binary *binary, struct part *parts, size_t first, size_t end,
			 const char *suffix)
{
	scoped(sections) struct sections sections;
	char name[2 * NAME_BYTES];

	sections_init(&sections, binary);
	for (size_t i = first; i < end; i++) {
		snprintf(name, sizeof(name), "%s%s", section_names[i], suffix);
		parts[i] = describe(&sections, name);
	}
}

bool dwarf_image_init(struct dwarf_image *image, const struct binary *binary, uint64_t max_bytes)
{
	struct part parts[ARRAY_SIZE(section_names)] = {};

	*image = (struct dwarf_image){};
	describe_all(binary, parts, FIRST_PART, FRAMES_INDEX, "");
	return build(image, binary, parts, true, max_bytes);
}

bool dwarf_image_init_frames(struct dwarf_image *image, const struct binary *binary,
			     uint64_t max_bytes)
{
	struct part parts[ARRAY_SIZE(section_names)] = {};

	*image = (struct dwarf_image){};
	describe_all(binary, parts, FRAMES_INDEX, FRAMES_INDEX + 1, "");
	if (!parts[FRAMES_INDEX].size || !build(image, binary, parts, false, max_bytes))
		return false;
	/* The image is always a 64-bit file, but this is where libdw finds the size of an address.
	 */
	elf_getident(image->elf, NULL)[EI_CLASS] = (char)binary_header(binary)->e_ident[EI_CLASS];
	return true;
}

/*
 * libdw joins a split unit to its program only by opening a path itself. But it reads one that
 * stands alone, given the sections under their usual names and the addresses from their base on.
 */
bool dwarf_image_init_split(struct dwarf_image *image, const struct binary *binary,
			    const struct dwarf_image *program, uint64_t address_base,
			    uint64_t max_bytes)
{
	const Elf64_Shdr *all = &((const struct front *)program->memory)->sections[ADDRESSES_INDEX];
	struct part parts[ARRAY_SIZE(section_names)] = {};
	uint32_t length; /* in the table's header of 8 bytes, of all that follows the length */

	*image = (struct dwarf_image){};
	if (address_base < 8 || address_base > all->sh_size)
		return false;

	const uint8_t *addresses = program->memory + all->sh_offset + address_base;

	memcpy(&length, addresses - 8, sizeof(length));
	describe_all(binary, parts, FIRST_PART, ADDRESSES_INDEX, ".dwo");
	parts[ADDRESSES_INDEX] =
		(struct part){ .size = min_u64(length, all->sh_size - address_base),
			       .bytes = addresses };
	return build(image, binary, parts, false, max_bytes);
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
