#include "binary/debug_file.h"

#include <libdeflate.h>
#include <limits.h>
#include <stdarg.h>

#include "base/cursor.h"
#include "base/numbers.h"
#include "binary/build_id.h"
#include "binary/build_id_cache.h"
#include "binary/safe_open.h"

#define DEBUG_FOLDER "/usr/lib/debug"
/* Without a build id the whole file must be read to prove it, while events wait. */
#define MAX_CHECKSUMMED_BYTES (256 * MIB)

struct wanted {
	const uint8_t *build_id;
	size_t build_id_size;
	uint32_t checksum; /* the proof where there is no build id */
	const char *link;  /* a file name or a path; "" if there is none */
	const struct binary *linked_from;
};

static bool has_checksum(const struct binary *binary, uint32_t checksum)
{
	uint8_t chunk[64 * KIB];
	uint64_t size = binary_size(binary);
	uint32_t sum = 0;

	if (size > MAX_CHECKSUMMED_BYTES)
		return false;
	for (uint64_t done = 0; done < size; done += sizeof(chunk)) {
		size_t part = min_u64(size - done, sizeof(chunk));

		if (!binary_read(binary, done, chunk, part))
			return false;
		sum = libdeflate_crc32(sum, chunk, part);
	}
	return sum == checksum;
}

/* The shared files that dwz makes have no segments, so the note is looked for among the sections.
 */
static bool has_build_id(const struct sections *sections, const struct wanted *wanted)
{
	const Elf64_Shdr *section = sections_find(sections, ".note.gnu.build-id");
	scoped(free) void *note = sections_load(sections, section, KIB);
	size_t size = 0;
	const uint8_t *id = note ? build_id_in_notes(note, section->sh_size, 4, &size) : NULL;

	return binary_has_build_id(sections->binary, wanted->build_id, wanted->build_id_size) ||
	       (id && size == wanted->build_id_size && memcmp(id, wanted->build_id, size) == 0);
}

/* Takes over `candidate`. The stripped file itself has the right build id too. */
static struct binary *accept_if_proven(const struct wanted *wanted, struct binary *candidate)
{
	scoped(binary) struct binary *binary = candidate;
	scoped(sections) struct sections sections = {};

	if (!binary)
		return NULL;
	sections_init(&sections, binary);
	if (wanted->build_id_size ? !has_build_id(&sections, wanted)
				  : !has_checksum(binary, wanted->checksum))
		return NULL;
	if (!sections_find_type(&sections, SHT_SYMTAB) &&
	    !sections_find(&sections, ".debug_info") && !sections_find(&sections, ".debug_str"))
		return NULL;
	return move(binary);
}

PRINTF_LIKE(3)
static struct binary *try_path(const struct wanted *wanted, const struct root_folder *root,
			       const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);

	int length = vsnprintf(path, sizeof(path), format, arguments);

	va_end(arguments);
	if (length >= PATH_MAX)
		return NULL;

	scoped(fd) int fd = root_folder_open(root);
	struct binary *binary = accept_if_proven(wanted, safe_open_binary(fd, path));

	if (binary)
		binary_set_root(binary, root);
	return binary;
}

static struct binary *find_by_build_id(const struct wanted *wanted, const struct root_folder *root)
{
	if (!wanted->build_id_size)
		return NULL;
	return try_path(wanted, root, DEBUG_FOLDER "/.build-id/%s.debug",
			build_id_path(wanted->build_id, wanted->build_id_size).text);
}

/* The places where gdb looks. */
static struct binary *find_by_link(const struct wanted *wanted, const struct root_folder *root)
{
	const char *path = binary_path(wanted->linked_from);
	const char *slash = strrchr(path, '/');
	const char *link = wanted->link;

	if (link[0] == '/')
		return try_path(wanted, root, "%s", link);
	if (!link[0] || !slash)
		return NULL;

	int length = slash - path;
	struct binary *binary = try_path(wanted, root, "%.*s/%s", length, path, link);

	if (!binary)
		binary = try_path(wanted, root, "%.*s/.debug/%s", length, path, link);
	if (!binary)
		binary = try_path(wanted, root, DEBUG_FOLDER "%.*s/%s", length, path, link);
	return binary;
}

/* A container's links are followed in its own root only: it may not name files of the host. */
static struct binary *find(const struct wanted *wanted, struct debuginfod *debuginfod)
{
	const struct root_folder *root = binary_root(wanted->linked_from);
	struct binary *binary = find_by_build_id(wanted, root) ?: find_by_link(wanted, root);

	if (!binary && !root_folder_is_ours(root))
		binary = find_by_build_id(wanted, &(struct root_folder){ OUR_ROOT });
	if (!binary)
		binary = accept_if_proven(
			wanted,
			build_id_cache_open(wanted->build_id, wanted->build_id_size, "debug"));
	if (!binary && debuginfod)
		binary = accept_if_proven(wanted, debuginfod_fetch(debuginfod, wanted->build_id,
								   wanted->build_id_size));
	return binary;
}

struct binary *debug_file_find(const struct sections *sections, struct debuginfod *debuginfod)
{
	const Elf64_Shdr *section = sections_find(sections, ".gnu_debuglink");
	scoped(free) char *bytes = sections_load(sections, section, PATH_MAX);
	struct cursor in = cursor_over(bytes, bytes ? section->sh_size : 0, 0, false);
	struct wanted wanted = { .link = cursor_string(&in), .linked_from = sections->binary };

	cursor_take(&in, align_up(in.position, 4) - in.position);
	wanted.checksum = cursor_u32(&in);
	if (in.missing_bytes || strchr(wanted.link, '/'))
		wanted.link = "";
	wanted.build_id = binary_build_id(sections->binary, &wanted.build_id_size);
	return find(&wanted, debuginfod);
}

struct binary *debug_file_find_shared(const struct sections *debug, struct debuginfod *debuginfod)
{
	const Elf64_Shdr *section = sections_find(debug, ".gnu_debugaltlink");
	scoped(free) char *bytes = sections_load(debug, section, PATH_MAX);
	struct cursor in = cursor_over(bytes, bytes ? section->sh_size : 0, 0, false);
	struct wanted wanted = { .link = cursor_string(&in), .linked_from = debug->binary };

	wanted.build_id_size = cursor_left(&in);
	wanted.build_id = cursor_take(&in, wanted.build_id_size);
	return wanted.build_id_size ? find(&wanted, debuginfod) : NULL;
}

struct binary *debug_file_find_split(const struct binary *debug, const char *folder,
				     const char *name)
{
	scoped(fd) int root_fd = root_folder_open(binary_root(debug));
	const char *beside = binary_path(debug);
	struct binary *binary = NULL;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", name[0] == '/' ? "" : folder, name);
	if (path[0] == '/')
		binary = safe_open_binary(root_fd, path);
	if (binary || beside[0] != '/')
		return binary;
	snprintf(path, sizeof(path), "%.*s/%s", (int)(strrchr(beside, '/') - beside), beside,
		 strrchr(name, '/') ?: name);
	return safe_open_binary(root_fd, path);
}
