#include "scope/layout.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define PLAIN_UID_CHARS 32 /* a static pod's is a hash, without dashes */

const char *runtime_name(enum runtime runtime)
{
	static const char *const names[] = {
		[RUNTIME_UNKNOWN] = "container",     [RUNTIME_DOCKER] = "docker",
		[RUNTIME_PODMAN] = "podman",	     [RUNTIME_CRIO] = "cri-o",
		[RUNTIME_CONTAINERD] = "containerd", [RUNTIME_RUNC] = "runc",
	};

	return names[runtime];
}

static const char *after(const char *text, const char *prefix)
{
	return starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

const char *layout_id(const char *text, struct container_id *id)
{
	if (!text || strspn(text, HEX_DIGITS) != CONTAINER_ID_CHARS)
		return NULL;
	*(char *)mempcpy(id->text, text, CONTAINER_ID_CHARS) = '\0';
	return text + CONTAINER_ID_CHARS;
}

static bool is_id_and_scope(const char *text, struct container_id *id)
{
	const char *rest = layout_id(text, id);

	return rest && (!*rest || !strcmp(rest, ".scope"));
}

static enum runtime runtime_of_bare_id(const char *path, const char *name)
{
	static const char parent[] = "/docker/";
	size_t length = strlen(parent);

	if ((size_t)(name - path) >= length && after(name - length, parent))
		return RUNTIME_DOCKER;
	return strstr(path, "kubepods") ? RUNTIME_CONTAINERD : RUNTIME_UNKNOWN;
}

bool layout_container(const char *path, enum runtime *runtime, struct container_id *id)
{
	/* The monitors, libpod-conmon-ID and crio-conmon-ID, fit none of these. */
	static const struct {
		const char *prefix;
		enum runtime runtime;
	} forms[] = {
		{ "docker-", RUNTIME_DOCKER },
		{ "libpod-", RUNTIME_PODMAN },
		{ "libpod-payload-", RUNTIME_PODMAN },
		{ "crio-", RUNTIME_CRIO },
		{ "cri-containerd-", RUNTIME_CONTAINERD },
		{ "nerdctl-", RUNTIME_CONTAINERD },
	};
	const char *name = basename(path);
	const char *colon_form = strstr(name, ":cri-containerd:");

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		*runtime = forms[i].runtime;
		if (is_id_and_scope(after(name, forms[i].prefix), id))
			return true;
	}
	*runtime = colon_form ? RUNTIME_CONTAINERD : runtime_of_bare_id(path, name);
	return is_id_and_scope(colon_form ? after(colon_form, ":cri-containerd:") : name, id);
}

/* systemd's slices nest by dashes, so a UID's own are written as underscores. */
static const char *read_uid(const char *text, struct pod_uid *uid)
{
	size_t length = text ? strspn(text, HEX_DIGITS "-_") : 0;

	if (length != PLAIN_UID_CHARS && length != POD_UID_MAX_CHARS)
		return NULL;
	for (size_t i = 0; i < length; i++)
		uid->text[i] = text[i] == '_' ? '-' : text[i];
	uid->text[length] = '\0';
	return text + length;
}

bool layout_pod(const char *path, struct pod_uid *uid)
{
	const char *name = basename(path);
	const char *last_word = strrchr(name, '-');
	const char *rest = read_uid(after(name, "pod"), uid);

	if (rest)
		return !*rest;
	rest = last_word ? read_uid(after(last_word, "-pod"), uid) : NULL;
	return rest && !strcmp(rest, ".slice");
}

bool layout_has_unit_type(const char *unit)
{
	static const char *const types[] = { ".service", ".scope", ".slice",
					     ".socket",	 ".mount", ".swap" };
	const char *type = strrchr(unit, '.');

	for (size_t i = 0; type && i < ARRAY_SIZE(types); i++)
		if (!strcmp(type, types[i]))
			return true;
	return false;
}

bool layout_is_unit(const char *path, const char *unit)
{
	const char *name = basename(path);
	/* systemd puts an underscore before a name that could be taken for a kernel's file. */
	const char *rest = after(name + (*name == '_'), unit);

	return rest && !strcmp(rest, layout_has_unit_type(unit) ? "" : ".service");
}

/* Kubernetes allows no underscore in a name. */
static bool find_underscores(const char *text, const char **first, const char **second)
{
	*first = strchr(text, '_');
	*second = *first ? strchr(*first + 1, '_') : NULL;
	return *second && *first > text && *second > *first + 1 && strlen(text) < NAME_BYTES;
}

bool layout_container_log(const char *file, char name[NAME_BYTES], struct container_id *id)
{
	const char *dash = strrchr(file, '-');
	const char *rest = dash ? layout_id(dash + 1, id) : NULL;
	const char *first, *second;

	if (!rest || strcmp(rest, ".log") != 0 || !find_underscores(file, &first, &second) ||
	    dash <= second + 1)
		return false;
	snprintf(name, NAME_BYTES, "%.*s/%.*s/%.*s", (int)(second - first - 1), first + 1,
		 (int)(first - file), file, (int)(dash - second - 1), second + 1);
	return true;
}

bool layout_pod_log(const char *folder, char name[NAME_BYTES], struct pod_uid *uid)
{
	const char *first, *second;

	if (!find_underscores(folder, &first, &second))
		return false;

	const char *rest = read_uid(second + 1, uid);

	snprintf(name, NAME_BYTES, "%.*s/%.*s", (int)(first - folder), folder,
		 (int)(second - first - 1), first + 1);
	return rest && !*rest;
}

bool layout_name_matches(const char *name, const char *typed)
{
	size_t length = strlen(name), typed_length = strlen(typed);

	if (!typed_length || typed_length > length)
		return false;

	const char *end = name + length - typed_length;

	return !strcmp(end, typed) && (end == name || end[-1] == '/');
}
