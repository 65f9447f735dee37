#include "analysis/frames.h"

#include "analysis/runtime_frames.h"
#include "base/numbers.h"
#include "base/text.h"

/* `prefixes` ends with NULL. */
static bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (starts_with(text, *prefixes))
			return true;
	return false;
}

static bool contains_any(const char *text, const char *const *parts)
{
	for (; *parts; parts++)
		if (strstr(text, *parts))
			return true;
	return false;
}

bool frame_is_libc(const struct frame *frame)
{
	static const char *const files[] = { "libc.so",	 "libc-2.",  "libpthread",
					     "ld-musl-", "ld-linux", NULL };

	return frame->module && starts_with_any(basename(frame->module->id.path), files);
}

bool frame_is_syscall_wrapper(const struct frame *frame)
{
	static const char *const names[] = { "syscall.", "runtime/internal/syscall.",
					     "internal/runtime/syscall", NULL };

	return frame_is_libc(frame) || starts_with_any(frame->name, names);
}

/* A program in /usr/bin is somebody's application. */
bool frame_is_system_library(const struct frame *frame)
{
	static const char *const folders[] = { "/usr/lib", "/lib", "/usr/local/lib", "[vdso]",
					       NULL };
	const char *path = frame->module ? frame->module->id.path : "";

	return frame_is_libc(frame) ||
	       (starts_with_any(path, folders) && (*path == '[' || strstr(basename(path), ".so")));
}

/* Standard libraries, runtimes and dependencies that are compiled into the program. */
static bool is_linked_library(const struct source_location *location)
{
	static const char *const names[] = {
		"std::",       "core::",    "alloc::",	 "<std::",   "<core::",	 "<alloc::",
		"__gnu_cxx::", "tokio::",   "node::",	 "v8::",     "uv_",	 "Builtins_",
		"Py",	       "_Py",	    "runtime.",	 "runtime/", "syscall.", "internal/",
		"os.",	       "io.",	    "net.",	 "net/",     "bufio.",	 "sync.",
		"time.",       "crypto/",   "database/", "os/",	     "io/",	 "sync/",
		"encoding/",   "compress/", "archive/",	 "hash/",    "math/",	 "math.",
		"path/",       "text/",	    "html/",	 "fmt.",     "log.",	 "log/",
		"reflect.",    "regexp.",   "regexp/",	 "strings.", "strconv.", "bytes.",
		"sort.",       "slices.",   "context.",	 NULL,
	};
	static const char *const folders[] = {
		"/usr/include/", "/rustc/",	   "/.cargo/registry/", "/pkg/mod/", "/vendor/",
		"/usr/lib/go",	 "/usr/share/go-", "/usr/local/go/",	NULL,
	};

	return starts_with_any(location->function, names) || contains_any(location->file, folders);
}

const char *function_without_import_path(const char *name)
{
	const char *slash = memrchr(name, '/', strcspn(name, " $(:<["));

	return slash && strcspn(name, ".") < strcspn(name, "/") ? slash + 1 : name;
}

bool location_is_application(const struct frame *frame, const struct source_location *location)
{
	if (frame->kind == CODE_KERNEL)
		return false;
	if (frame->kind != CODE_NATIVE)
		return location && !frame_is_in_library(frame);
	return !frame_is_system_library(frame) && !(location && is_linked_library(location));
}

bool frame_is_application(const struct frame *frame)
{
	for (uint32_t i = 0; i < frame->location_count; i++)
		if (location_is_application(frame, &frame->locations[i]))
			return true;
	return !frame->location_count && location_is_application(frame, NULL);
}

bool stack_has_managed_code(const struct stack *stack)
{
	for (uint32_t i = stack->kernel_count; i < stack->count; i++)
		if (stack->frames[i]->kind != CODE_NATIVE && stack->frames[i]->location_count)
			return true;
	return false;
}

bool stack_is_all_installed(const struct stack *stack)
{
	bool has_package = false;

	for (uint32_t i = stack->kernel_count; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->kind == CODE_NATIVE)
			continue;
		if (frame_package_length(frame))
			has_package = true;
		else if (frame_is_application(frame) && !frame_is_launcher(frame))
			return false;
	}
	return has_package;
}

const struct source_location *stack_application_leaf(const struct stack *stack)
{
	bool is_managed = stack_has_managed_code(stack);
	bool is_installed = is_managed && stack_is_all_installed(stack);

	for (uint32_t i = stack->kernel_count; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (is_managed && frame->kind == CODE_NATIVE)
			continue;
		if (is_installed && frame_package_length(frame))
			return frame->locations;
		/* Code without a name may be the application's, and its caller would get the blame.
		 */
		if (!frame->location_count && location_is_application(frame, NULL))
			return NULL;
		for (uint32_t k = 0; k < frame->location_count; k++)
			if (location_is_application(frame, &frame->locations[k]))
				return &frame->locations[k];
	}
	return NULL;
}

bool stack_is_background(const struct stack *stack)
{
	static const char *const names[] = { "CompileQueue::get",
					     "NMethodSweeper::",
					     "WatcherThread::",
					     "runtime.sysmon",
					     "node::(anonymous namespace)::PlatformWorkerThread",
					     NULL };

	for (uint32_t i = 0; i < stack->count; i++)
		if (starts_with_any(stack->frames[i]->name, names))
			return true;
	return false;
}

const char PAGE_FAULTS[] = "page faults";

const char *stack_kernel_errand(const struct stack *stack)
{
	static const struct {
		const char *part;
		const char *errand;
	} signs[] = {
		{ "syscall", "syscall entry, exit and tracing" },
		{ "el0_svc", "syscall entry, exit and tracing" },
		{ "page_fault", PAGE_FAULTS },
		{ "mem_abort", PAGE_FAULTS },
		{ "interrupt", "interrupts" },
		{ "sysvec", "interrupts" },
	};

	for (uint32_t i = stack->kernel_count; i--;)
		for (size_t k = 0; k < ARRAY_SIZE(signs); k++)
			if (strcasestr(stack->frames[i]->name, signs[k].part))
				return signs[k].errand;
	return "[kernel]";
}
