#include "binary/kernel_layout.h"

#include <fcntl.h>

#include "base/numbers.h"
#include "base/scoped.h"

static int compare_parts(const void *left, const void *right)
{
	const struct kernel_part *a = left;
	const struct kernel_part *b = right;

	return compare_u64(a->start, b->start);
}

/* "xfs 2240512 1 - Live 0xffffffffc0a00000 (E)" */
bool kernel_modules_read(struct kernel_modules *modules, FILE *list)
{
	scoped(free) char *line = NULL;
	size_t capacity = 0;

	while (getline(&line, &capacity, list) > 0) {
		struct kernel_part part = {};
		size_t length = strcspn(line, " ");
		const char *address = strstr(line, " 0x");

		if (!address || length >= sizeof(part.name))
			continue;
		memcpy(part.name, line, length);
		part.size = strtoull(line + length, NULL, 10);
		part.start = strtoull(address, NULL, 16);
		if (part.start && !vec_push(&modules->all, part))
			return false;
	}
	vec_sort(&modules->all, compare_parts);
	return true;
}

void kernel_part_read_build_id(struct kernel_part *part)
{
	char path[128] = "/sys/kernel/notes";
	uint8_t notes[4 * KIB];

	if (part->name[0])
		snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", part->name);

	scoped(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, notes, sizeof(notes));
	const uint8_t *id =
		size > 0 ? build_id_in_notes(notes, size, 4, &part->build_id_size) : NULL;

	if (id)
		memcpy(part->build_id, id, part->build_id_size);
}
