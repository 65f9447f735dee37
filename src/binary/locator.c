#include "binary/locator.h"

#include <inttypes.h>
#include <limits.h>

#include "base/clock.h"
#include "binary/roots.h"
#include "binary/vdso.h"

#define IDLE_NS NS_PER_S
#define DELETED_SUFFIX " (deleted)"

struct locator {
	struct roots roots;
	struct binary *native_vdso;
	struct binary *compat_vdso;
};

/* One attempt to find a file. */
struct search {
	const struct mapped_file *file;
	char path[PATH_MAX]; /* without DELETED_SUFFIX */
	bool is_deleted;
	bool is_not_elf;
	struct binary *found;
};

int locator_create(struct locator **out, struct cb_error *err)
{
	scoped(free) struct locator *locator = calloc(1, sizeof(*locator));

	if (!locator)
		return error_no_memory(err);
	TRY(roots_init(&locator->roots, err));
	*out = move(locator);
	return 0;
}

void locator_destroy(struct locator *locator)
{
	if (!locator)
		return;
	binary_unref(locator->native_vdso);
	binary_unref(locator->compat_vdso);
	roots_deinit(&locator->roots);
	free(locator);
}

void locator_note_process(struct locator *locator, uint32_t pid, uint32_t mount_namespace)
{
	roots_note_process(&locator->roots, pid, mount_namespace);
}

void locator_note_root(struct locator *locator, uint32_t pid, int root_fd, int namespace_fd)
{
	roots_note_opened(&locator->roots, pid, root_fd, namespace_fd);
}

void locator_expire(struct locator *locator)
{
	roots_expire(&locator->roots, monotonic_ns() - IDLE_NS);
}

/* overlayfs puts the number of the layer in the high bits of the inode number that stat() gives. */
static bool has_inode(int fd, uint64_t inode)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (uint32_t)status.st_ino == (uint32_t)inode;
}

/*
 * Takes the file at `path` if it is the mapped one. `is_vouched` says that it is, for want of a
 * build id to prove otherwise.
 */
static bool try_path(struct search *search, int root_fd, const char *path, bool is_vouched)
{
	const struct mapped_file *file = search->file;
	scoped(fd) int fd = safe_open(root_fd, path, 0);
	scoped(binary) struct binary *binary = NULL;
	struct cb_error ignored;

	if (fd < 0)
		return false;
	if (!file->build_id_size && !is_vouched && !(file->inode && has_inode(fd, file->inode)))
		return false;
	if (binary_from_fd(move_fd(fd), search->path, &binary, &ignored) < 0) {
		search->is_not_elf |= !file->build_id_size;
		return false;
	}
	if (file->build_id_size &&
	    !binary_has_build_id(binary, file->build_id, file->build_id_size))
		return false;
	search->found = move(binary);
	return true;
}

static bool try_root(struct search *search, int root_fd)
{
	bool has_only_path = !search->file->inode && !search->is_deleted;

	return search->path[0] == '/' && try_path(search, root_fd, search->path, has_only_path);
}

/* The process may have mapped something else there since, so the link's text is checked. */
static bool try_link(struct search *search, const char *link)
{
	char target[PATH_MAX];
	ssize_t length = readlink(link, target, sizeof(target) - 1);

	if (length < 0)
		return false;
	target[length] = '\0';
	return try_path(search, OUR_ROOT, link, strcmp(target, search->file->path) == 0);
}

/* Following a link of map_files takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE; the rest do not. */
static bool find_through_process(struct locator *locator, struct search *search)
{
	const struct mapped_file *file = search->file;
	uint32_t tid;
	scoped(fd) int root_fd = open_process_root(file->pid, &tid);
	char mapping[96];
	char program[48];

	if (root_fd < 0)
		return false;
	snprintf(mapping, sizeof(mapping), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid,
		 file->start, file->end);
	snprintf(program, sizeof(program), "/proc/%u/exe", tid);
	if (!try_link(search, mapping) && !try_root(search, root_fd) && !try_link(search, program))
		return false;
	if (!roots_is_ours(&locator->roots, root_fd))
		binary_set_root(search->found, root_fd);
	return true;
}

/* Tries the roots of one mount namespace, or with 0 of all. */
static bool find_in_namespace(struct locator *locator, struct search *search, uint32_t namespace)
{
	vec_for_each(root, &locator->roots.all) {
		if ((!namespace || root->mount_namespace == namespace) &&
		    try_root(search, root->fd)) {
			binary_set_root(search->found, root->fd);
			return true;
		}
	}
	return false;
}

static bool find_without_process(struct locator *locator, struct search *search)
{
	const struct mapped_file *file = search->file;
	struct roots *roots = &locator->roots;
	uint32_t namespace = roots_namespace_of(roots, file->pid);
	bool is_foreign = namespace && namespace != roots->our_namespace;

	if (!is_foreign && try_root(search, OUR_ROOT))
		return true;
	if (namespace && find_in_namespace(locator, search, namespace))
		return true;
	if (is_foreign && roots_refresh(roots, namespace) &&
	    find_in_namespace(locator, search, namespace))
		return true;
	/* A build id makes any copy as good as the mapped one. An inode number does not. */
	return file->build_id_size &&
	       (try_root(search, OUR_ROOT) || find_in_namespace(locator, search, 0));
}

static bool find_vdso(struct locator *locator, struct search *search)
{
	const struct mapped_file *file = search->file;
	bool is_compat = file->end && file->end <= 4 * GIB;
	struct binary **vdso = is_compat ? &locator->compat_vdso : &locator->native_vdso;

	/* Only a build id can tell that a recording comes from this kernel. */
	if (!file->pid && !file->build_id_size)
		return false;
	if (!*vdso)
		*vdso = is_compat ? vdso_open_compat(file->pid, file->start) : vdso_open_native();
	if (!*vdso || (file->build_id_size &&
		       !binary_has_build_id(*vdso, file->build_id, file->build_id_size)))
		return false;
	search->found = binary_ref(*vdso);
	return true;
}

static bool find(struct locator *locator, struct search *search)
{
	const struct mapped_file *file = search->file;

	if (strcmp(file->path, VDSO_PATH) == 0)
		return find_vdso(locator, search);
	if (file->path[0] != '/' || file->path[1] == '/') {
		search->is_not_elf = true;
		return false;
	}
	return (file->pid && find_through_process(locator, search)) ||
	       find_without_process(locator, search);
}

int locator_open(struct locator *locator, const struct mapped_file *file, struct binary **out,
		 struct cb_error *err)
{
	struct search search = { .file = file };
	size_t length = strnlen(file->path, sizeof(search.path) - 1);
	size_t suffix = strlen(DELETED_SUFFIX);

	search.is_deleted =
		length > suffix && strcmp(file->path + length - suffix, DELETED_SUFFIX) == 0;
	memcpy(search.path, file->path, search.is_deleted ? length - suffix : length);
	if (find(locator, &search)) {
		*out = search.found;
		return 0;
	}
	if (search.is_not_elf)
		return error_set(err, -ENOEXEC, "%s is not an ELF file", search.path);
	return error_set(err, -ENOENT, "%s is gone, or is no longer the file that was mapped",
			 search.path);
}
