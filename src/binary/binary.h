/*
 * An ELF file that code was mapped from. It is untrusted input. Handles are counted, and these
 * functions may be called from any thread.
 */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/scoped.h"
#include "binary/file_status.h"
#include "binary/root_folder.h"

struct binary;

/* Takes over `fd`, which must be a regular ELF file. `path` is the name that the process saw. */
int binary_from_fd(int fd, const char *path, struct binary **out, struct cb_error *err);

/* The same for a copy of an image in memory; NULL on any failure. */
struct binary *binary_from_bytes(const void *bytes, size_t size, const char *path);

struct binary *binary_ref(struct binary *binary);
void binary_unref(struct binary *binary); /* accepts NULL */
DEFINE_SCOPED(binary, struct binary *, binary_unref)

/* Sets `size` to 0 if there is none. */
const uint8_t *binary_build_id(const struct binary *binary, size_t *size);

/*
 * A new libelf handle for one thread, to be ended with elf_end() while the binary is still held.
 * It reads and does not map, so a file that shrinks cannot kill us. NULL if the file has been
 * rewritten since it was opened.
 */
Elf *binary_begin_elf(const struct binary *binary);

/* Copies bytes from a file offset. False if they are not all there. */
bool binary_read(const struct binary *binary, uint64_t offset, void *bytes, size_t size);

/* From a file offset to the address that the file's tables use. False outside its segments. */
bool binary_address(const struct binary *binary, uint64_t offset, uint64_t *address);

/* Whether it is a 32-bit file, and its e_entry. */
bool binary_is_32_bit(const struct binary *binary);
uint64_t binary_entry(const struct binary *binary);

/* False for a library, and for a static program that is position-independent. */
bool binary_is_program(const struct binary *binary);

/* Its e_machine, size, and the name that it was opened under. */
uint16_t binary_machine(const struct binary *binary);
uint64_t binary_size(const struct binary *binary);
const char *binary_path(const struct binary *binary);

/* The descriptor stays the binary's. Its file position is shared: use pread(). */
int binary_fd(const struct binary *binary);

/* False once the file has been written to or cut. */
bool binary_is_unchanged(const struct binary *binary);

/* The file as it was when it was opened; for a copy in memory, the file that was copied. */
const struct file_status *binary_origin(const struct binary *binary);

/* Notes that it is a copy, before it is shared; and gives the size of all copies that are held. */
void binary_mark_copy(struct binary *binary, const struct file_status *origin, uint64_t bytes);
uint64_t binary_copied_bytes(void);

/* Whether both have one build id or, without any, are one version of one file. */
bool binary_is_same(const struct binary *a, const struct binary *b);

/* Compares as perf does, which cuts an id to 20 bytes or pads it with zeroes. */
bool binary_has_build_id(const struct binary *binary, const uint8_t *id, size_t size);

/* The reverse of binary_address(). */
bool binary_offset(const struct binary *binary, uint64_t address, uint64_t *offset);

/*
 * The root folder of the process that mapped it, where its debug file may be; at first our own.
 * binary_set_root() makes a copy. It may be called once, before the binary is shared.
 */
const struct root_folder *binary_root(const struct binary *binary);
void binary_set_root(struct binary *binary, const struct root_folder *root);

/* The file header in its 64-bit form. */
const Elf64_Ehdr *binary_header(const struct binary *binary);
