#include "binary/locator.h"

#include <inttypes.h>
#include <limits.h>

#include "base/clock.h"
#include "binary/roots.h"
#include "binary/vdso.h"

#define IDLE_NS NS_PER_S
/* A file that was written this lately may well be written again, as a build or a deployment does.
 */
#define FRESH_NS (60 * NS_PER_S)
#define MAX_CAUGHT_PROGRAMS 1024
#define DELETED_SUFFIX " (deleted)"

struct caught_program {
	uint32_t pid;
	int handle;
	uint64_t inode;
	uint64_t caught_ns;
};

struct locator {
	struct roots roots;
	VEC(struct caught_program) programs; /* oldest first */
	struct binary *native_vdso;
	struct binary *compat_vdso;
	void (*deliver)(void *context);
	void *deliver_context;
};

/* One attempt to find a file. */
struct search {
	struct roots *roots;
	uint32_t tid; /* a live thread of the process, or 0 */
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

static void drop_programs(struct locator *locator, uint64_t before_ns)
{
	size_t kept = 0;

	vec_for_each(program, &locator->programs) {
		if (program->caught_ns < before_ns)
			close(program->handle);
		else
			locator->programs.items[kept++] = *program;
	}
	locator->programs.count = kept;
}

void locator_destroy(struct locator *locator)
{
	if (!locator)
		return;
	drop_programs(locator, UINT64_MAX);
	vec_deinit(&locator->programs);
	binary_unref(locator->native_vdso);
	binary_unref(locator->compat_vdso);
	roots_deinit(&locator->roots);
	safe_open_release();
	free(locator);
}

const struct roots *locator_roots(const struct locator *locator)
{
	return &locator->roots;
}

void locator_note_process(struct locator *locator, uint32_t pid, uint32_t mount_namespace)
{
	roots_note_process(&locator->roots, pid, mount_namespace);
}

void locator_note_root(struct locator *locator, uint32_t pid, int root_fd, int namespace_fd)
{
	roots_note_opened(&locator->roots, pid, root_fd, namespace_fd);
}

void locator_note_program(struct locator *locator, uint32_t pid, int handle)
{
	struct file_status status;

	if (locator->programs.count == MAX_CAUGHT_PROGRAMS || !file_status_of(handle, &status) ||
	    !vec_push(&locator->programs,
		      (struct caught_program){ pid, handle, status.inode, monotonic_ns() }))
		close(handle);
}

void locator_on_miss(struct locator *locator, void (*deliver)(void *context), void *context)
{
	locator->deliver = deliver;
	locator->deliver_context = context;
}

void locator_expire(struct locator *locator)
{
	drop_programs(locator, monotonic_ns() - IDLE_NS);
	roots_expire(&locator->roots, monotonic_ns() - IDLE_NS);
}

/* A file's times come from a clock that is up to one tick behind. */
static bool may_have_changed_since(const struct file_status *status, uint64_t mapped_ns)
{
	uint64_t age_ns = monotonic_ns() - mapped_ns;
	struct timespec tick;

	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	/* A time in the future is from another machine's clock, and says nothing. */
	return clock_ns(CLOCK_REALTIME) - status->changed_ns < age_ns + tick.tv_nsec;
}

/* For want of a build id, whether a file that its process does not vouch for is the mapped one. */
static bool has_mapped_inode(const struct search *search, const struct found_file *found)
{
	const struct mapped_file *file = search->file;

	if (!file->inode)
		return !search->is_deleted;
	/* overlayfs and our own recordings use the high half of the number for other things. */
	return found->has_status && (uint32_t)found->status.inode == (uint32_t)file->inode &&
	       (search->tid || !file->pid || !file->mapped_ns ||
		!may_have_changed_since(&found->status, file->mapped_ns));
}

/* Whether to keep a copy of a file in memory, rather than keep the file itself open. */
static bool prefers_copy(const struct search *search, const struct found_file *found,
			 const struct root_folder *root)
{
	const struct file_status *status = &found->status;
	struct file_status container;

	if (!search->file->pid)
		return false;
	if (clock_ns(CLOCK_REALTIME) - status->written_ns < FRESH_NS)
		return true;
	if (!root->path && root->fd >= 0 && file_status_of(root->fd, &container) &&
	    container.mount_id == status->mount_id)
		return false;
	return !roots_is_lasting(search->roots, status->mount_id);
}

/*
 * Takes over an O_PATH descriptor, and opens its file if that is the mapped one. `is_vouched` says
 * that it is, for want of a build id to prove otherwise.
 */
static bool try_file(struct search *search, int handle, const struct root_folder *root,
		     bool is_vouched)
{
	const struct mapped_file *file = search->file;
	scoped(binary) struct binary *binary = NULL;
	scoped(found_file) struct found_file found;

	if (!safe_inspect(handle, &found) ||
	    (!file->build_id_size && !is_vouched && !has_mapped_inode(search, &found)))
		return false;
	if (file->previous && found.has_status &&
	    file_version(binary_origin(file->previous)) == file_version(&found.status)) {
		binary = binary_ref(file->previous);
	} else {
		int rc = found_file_open(&found, search->path, search->tid,
					 prefers_copy(search, &found, root), &binary);

		search->is_not_elf |= rc == -ENOEXEC && !file->build_id_size;
		if (rc < 0)
			return false;
		binary_set_root(binary, root);
	}
	if (file->build_id_size &&
	    !binary_has_build_id(binary, file->build_id, file->build_id_size))
		return false;
	search->found = move(binary);
	return true;
}

static bool try_root(struct search *search, const struct root_folder *root)
{
	scoped(fd) int root_fd = root_folder_open(root);

	return try_file(search, safe_resolve(root_fd, search->path, 0), root, false);
}

/* The process may have mapped something else there since, so the link's text is checked. */
static bool try_link(struct search *search, const char *link, const struct root_folder *root)
{
	scoped(fd) int handle = open(link, O_PATH | O_CLOEXEC);
	char target[PATH_MAX];
	ssize_t length = handle < 0 ? -1 : readlink(link, target, sizeof(target) - 1);

	if (length < 0)
		return false;
	target[length] = '\0';

	bool is_vouched = strcmp(target, search->file->path) == 0;

	return (is_vouched || search->file->inode || search->file->build_id_size) &&
	       try_file(search, move_fd(handle), root, is_vouched);
}

/* Following a link of map_files takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE; the rest do not. */
static bool find_through_process(struct search *search)
{
	const struct mapped_file *file = search->file;
	scoped(fd) int root_fd = open_process_root(file->pid, &search->tid);
	char root_path[PATH_MAX];
	char mapping[96];
	char program[48];

	if (root_fd < 0)
		return false;

	struct root_folder root = roots_folder_of(search->roots, root_fd, root_path);

	snprintf(mapping, sizeof(mapping), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, search->tid,
		 file->start, file->end);
	snprintf(program, sizeof(program), "/proc/%u/exe", search->tid);
	return try_link(search, mapping, &root) ||
	       (!search->is_not_elf &&
		(try_file(search, safe_resolve(root_fd, search->path, 0), &root, false) ||
		 try_link(search, program, &root)));
}

/* Tries the roots of one mount namespace, or with 0 of all. */
static bool find_in_namespace(struct search *search, uint32_t namespace)
{
	vec_for_each(root, &search->roots->all)
		if ((!namespace || root->mount_namespace == namespace) &&
		    try_root(search, &root->folder))
			return true;
	return false;
}

/* A program that has no name, as one in a memfd, can be reached only through its process. */
static bool find_among_caught(struct locator *locator, struct search *search)
{
	vec_for_each(program, &locator->programs)
		if (program->pid == search->file->pid && search->is_deleted &&
		    try_file(search, fcntl(program->handle, F_DUPFD_CLOEXEC, 0),
			     &(struct root_folder){ NO_ROOT },
			     program->inode == search->file->inode))
			return true;
	return false;
}

static bool find_without_process(struct locator *locator, struct search *search)
{
	const struct mapped_file *file = search->file;
	struct roots *roots = &locator->roots;
	uint32_t namespace = roots_namespace_of(roots, file->pid);
	bool is_foreign = namespace && namespace != roots->our_namespace;

	struct root_folder ours = { OUR_ROOT };

	search->tid = 0;
	if (locator->deliver)
		locator->deliver(locator->deliver_context);
	if (find_among_caught(locator, search))
		return true;
	if (!is_foreign && try_root(search, &ours))
		return true;
	if (namespace && find_in_namespace(search, namespace))
		return true;
	if (is_foreign && roots_refresh(roots, namespace) && find_in_namespace(search, namespace))
		return true;
	/* A build id makes any copy as good as the mapped one. An inode number does not. */
	return file->build_id_size && (try_root(search, &ours) || find_in_namespace(search, 0));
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
	return (file->pid && find_through_process(search)) ||
	       (!search->is_not_elf && find_without_process(locator, search));
}

int locator_open(struct locator *locator, const struct mapped_file *file, struct binary **out,
		 struct cb_error *err)
{
	struct search search = { .roots = &locator->roots, .file = file };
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
