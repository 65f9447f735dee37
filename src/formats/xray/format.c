#include <sys/stat.h>

#include "base/scoped.h"
#include "binary/demangle.h"
#include "formats/format.h"
#include "formats/xray/dump.h"
#include "formats/xray/reader.h"

struct xray_source {
	struct xray_parser parser;
	struct xray_map map;
	struct stream_info info;
};

static int read_map(struct xray_map *map, const char *path, struct cb_error *err)
{
	scoped(input) struct input input;
	char plain[MAX_NAME_BYTES];

	TRY(input_open(&input, path, err));
	TRY(input_need_all(&input, err));
	TRY(xray_map_read(map, input.buffer + input.start, input_available(&input), err));
	vec_for_each(name, &map->names) {
		if (!*name)
			continue;
		snprintf(plain, sizeof(plain), "%s", *name);
		demangle(plain);
		free(*name);
		if (!(*name = strdup(plain)))
			return error_no_memory(err);
	}
	return 0;
}

static int open_log(struct input *input, const char *path, void **state, struct cb_error *err)
{
	struct xray_source *source = *state = calloc(1, sizeof(*source));
	scoped(free) char *map_path = malloc(strlen(path) + sizeof(XRAY_MAP_SUFFIX));
	struct stat status;

	if (!source || !map_path)
		return error_no_memory(err);
	TRY(input_need_all(input, err));
	TRY(xray_parser_init(&source->parser, input_bytes(input), input_available(input), err));
	stpcpy(stpcpy(map_path, path), XRAY_MAP_SUFFIX);

	bool has_map =
		strcmp(path, "-") != 0 && stat(map_path, &status) == 0 && S_ISREG(status.st_mode);
	int rc = has_map ? read_map(&source->map, map_path, err) : 0;

	source->info = (struct stream_info){
		.scope = has_map ? "XRay log"
				 : "XRay log (for names, link the program as LOG" XRAY_MAP_SUFFIX
				   ")",
		.filter = "",
	};
	return rc < 0 ? error_wrap(err, rc, "%s", map_path) : 0;
}

static void destroy(void *state)
{
	xray_map_deinit(&((struct xray_source *)state)->map);
	free(state);
}

static const struct stream_info *info(const void *state)
{
	return &((const struct xray_source *)state)->info;
}

static int run(void *state, const struct sink *sink, struct cb_error *warning, struct cb_error *err)
{
	struct xray_source *source = state;

	return xray_replay(&source->parser, &source->map, sink, warning, err);
}

static int dump(struct input *input, const struct dump_options *options, FILE *out,
		struct cb_error *warning, struct cb_error *err)
{
	TRY(input_need_all(input, err));
	return xray_dump(input_bytes(input), input_available(input), options, out, warning, err);
}

const struct format xray_format = { xray_matches, open_log, destroy, info, run, dump };
