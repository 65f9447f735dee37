#include "analysis/runtime_frames.h"

#include <fnmatch.h>

#include "base/numbers.h"

static const struct {
	enum language language;
	const char *file, *function; /* patterns */
} libraries[] = {
	{ LANGUAGE_PYTHON, "*/@(site|dist)-packages/*", "*" },
	{ LANGUAGE_PYTHON, "*/lib?(64)/python3*/*", "*" },
	{ LANGUAGE_PYTHON, "<frozen *", "*" },
	{ LANGUAGE_JAVA, "*", "@(java|javax|jakarta|jdk|sun|com.sun|kotlin|scala).*" },
	{ LANGUAGE_JAVASCRIPT, "@(node:|*/node_modules/)*", "*" },
	{ LANGUAGE_JAVASCRIPT, "", "*" }, /* a builtin */
};

bool frame_is_in_library(const struct frame *frame)
{
	for (size_t i = 0; frame->module && frame->location_count && i < ARRAY_SIZE(libraries); i++)
		if (libraries[i].language == frame->module->language &&
		    !fnmatch(libraries[i].file, frame->locations->file, FNM_EXTMATCH) &&
		    !fnmatch(libraries[i].function, frame->name, FNM_EXTMATCH))
			return true;
	return false;
}

size_t frame_package_length(const struct frame *frame)
{
	static const char *const folders[] = { "/site-packages/", "/dist-packages/",
					       "/node_modules/" };
	const char *file =
		frame->kind != CODE_NATIVE && frame->location_count ? frame->locations->file : "";
	const char *name = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		for (const char *at = file; (at = strstr(at, folders[i])); at++)
			name = at + strlen(folders[i]);
	if (name && *name == '@')
		name = strchr(name, '/') ? strchr(name, '/') + 1 : name;
	return name ? (size_t)(strchrnul(name, '/') - file) : 0;
}

bool frame_is_launcher(const struct frame *frame)
{
	return frame->kind == CODE_INTERPRETED && frame->location_count &&
	       !strcmp(frame->locations->function, "<module>") &&
	       !fnmatch("*/?(s)bin/+([!/])", frame->locations->file, FNM_EXTMATCH);
}

/* A runtime is known by a frame whose file's name and function match these patterns. */
static const struct runtime_advice {
	const char *file, *function;
	bool can_have_map; /* a perf map would name its frames */
	const char *text;
} advice[] = {
	{ "*", "_PyEval_EvalFrameDefault", false,
	  "some stacks lack their Python frames: callboard adds them as it records, for 64-bit "
	  "CPython 3.9 to 3.14" },
	{ "libjvm.so", "*", true,
	  "Java's frames are missing: callboard adds them as it records, for HotSpot 17, 21 and 25 "
	  "on x86-64; other JVMs need -XX:+PreserveFramePointer and a perf map" },
	{ "@(node|nodejs|libnode.so*)", "@(Builtins_*|v8::Function::Call)", true,
	  "JavaScript's frames are missing: callboard adds them as it records, for Node 20, 22 and "
	  "24 on x86-64; other versions need `node --perf-basic-prof`" },
	{ "libpypy*", "*", false,
	  "PyPy's frames are not read, so its stacks are native; vmprof can show Python "
	  "functions" },
	{ "@(ruby|ruby[0-9]*|libruby*)", "*", true,
	  "Ruby's frames are not read, so its stacks are native; `ruby --yjit-perf` (3.3 and "
	  "later) "
	  "names compiled methods, and rbspy samples all" },
	{ "@(php?(-fpm|-cgi)*([0-9.])|libphp*)", "*", false,
	  "PHP's frames are not read, so its stacks are native; phpspy can show PHP functions" },
	{ "libcoreclr.so", "*", true,
	  ".NET methods have no names; start the program with DOTNET_PerfMapEnabled=1" },
	{ "?(lib)luajit*", "*", true,
	  "LuaJIT's frames are not read, so its stacks are native; `luajit -jp` can show Lua "
	  "functions" },
};

static bool is_needed(const struct stacks *stacks, const struct runtime_advice *row)
{
	const struct module *other = NULL; /* the last that did not match */
	bool is_found = false;

	for (size_t i = 0; i < frames_count(stacks); i++) {
		const struct frame *frame = frames_at(stacks, i);

		if (frame->kind == CODE_JIT && frame->location_count && row->can_have_map)
			return false;
		if (is_found || frame->kind != CODE_NATIVE || !frame->module ||
		    frame->module == other)
			continue;
		if (fnmatch(row->file, basename(frame->module->id.path), FNM_EXTMATCH))
			other = frame->module;
		else
			is_found = !fnmatch(row->function, frame->name, FNM_EXTMATCH) &&
				   !map_get(&stacks->hosts, (uintptr_t)frame->module);
	}
	return is_found;
}

const char *next_runtime_advice(const struct stacks *stacks, size_t *next)
{
	while (*next < ARRAY_SIZE(advice))
		if (is_needed(stacks, &advice[(*next)++]))
			return advice[*next - 1].text;
	return NULL;
}
