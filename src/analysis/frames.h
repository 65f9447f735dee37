/* Whose code a frame is: the application's, or that of a library or runtime that it uses. */
#pragma once

#include "model/stacks.h"

/* The C library and the dynamic loader. */
bool frame_is_libc(const struct frame *frame);

/* That, or the functions by which Go makes a syscall. */
bool frame_is_syscall_wrapper(const struct frame *frame);

/* A shared library where packages put them, the C library too. */
bool frame_is_system_library(const struct frame *frame);

/* For one of the frame's locations, or NULL for a frame without any. */
bool location_is_application(const struct frame *frame, const struct source_location *location);

/* Any of its locations is. */
bool frame_is_application(const struct frame *frame);

/* Whether native code is only the machinery: some frame is of an interpreter or a JIT. */
bool stack_has_managed_code(const struct stack *stack);

/* It has frames of installed packages, and no others but a launcher's and the runtime's. */
bool stack_is_all_installed(const struct stack *stack);

/* The application's function that is nearest to the leaf, or else a package's; or NULL. */
const struct source_location *stack_application_leaf(const struct stack *stack);

/* It belongs to a runtime's thread whose work nobody waits for, such as a JIT compiler's. */
bool stack_is_background(const struct stack *stack);

/* Why a thread was in the kernel though outside any call, by the outermost frame that tells. */
const char *stack_kernel_errand(const struct stack *stack);
extern const char PAGE_FAULTS[];

/* "zstd.(*Encoder).Close" for Go's "github.com/klauspost/compress/zstd.(*Encoder).Close". */
const char *function_without_import_path(const char *name);
