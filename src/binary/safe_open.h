/*
 * Opens files whose path and kind a traced program controls. No FIFO, device or file of /proc is
 * ever opened. Whatever could wait for a FUSE or network server is left to a worker process, with
 * a deadline. These functions may be called from any thread.
 */
#pragma once

#include "binary/binary.h"

/* A regular file that has not been opened yet. */
struct found_file {
	int handle;	 /* O_PATH */
	bool is_local;	 /* reading it waits for no server */
	bool has_status; /* an ordinary user's FUSE mount tells even root nothing */
	struct file_status status;
};

static inline void cleanup_found_file(const struct found_file *file)
{
	cleanup_fd(&file->handle);
}

/*
 * Gives an O_PATH descriptor, or NO_ROOT. The path and its symbolic links cannot leave `root_fd`.
 * `flags` may have O_NOFOLLOW and O_DIRECTORY.
 */
int safe_resolve(int root_fd, const char *path, int flags);

/* Gives a descriptor for the caller to close, or else OUR_ROOT or NO_ROOT. */
int root_folder_open(const struct root_folder *root);

/*
 * Opens the root folder of a process, or returns -1. /proc/PID shows none once the first thread
 * has exited, so `tid` is set to a thread whose /proc/TID does.
 */
int open_process_root(uint32_t pid, uint32_t *tid);

/* Takes over an O_PATH descriptor, which may be negative. False unless it is a regular file's. */
bool safe_inspect(int handle, struct found_file *out);

/* Opens a local file for reading, or returns -1. */
int safe_open(int root_fd, const char *path, int flags);

/*
 * Opens an ELF file, or fails with -ENOEXEC for any other. One that is not local is copied, with
 * the rights of the thread `tid` if ours are not enough. With `prefers_copy` a local one is copied
 * too, where there is room, so that nothing keeps the file open.
 */
int found_file_open(const struct found_file *file, const char *path, uint32_t tid,
		    bool prefers_copy, struct binary **out);

/* Finds and opens an ELF file; NULL on any failure. */
struct binary *safe_open_binary(int root_fd, const char *path);

/* Ends the worker that looks up paths. The next call that needs one starts another. */
void safe_open_release(void);
