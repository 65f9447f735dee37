#include "scope/search.h"

#include <stdio.h>
#include <strings.h>

#include "base/numbers.h"
#include "base/scoped.h"

#define MAX_LISTED 10
/* A name such as "db" is also the start of one id in 256, which must not end a wait. */
#define MIN_SURE_PREFIX_CHARS 4

/* Docker's order. */
enum fit {
	FIT_NONE,
	FIT_ID_PREFIX,
	FIT_NAME,
	FIT_ID,
	FIT_OF_ROOT /* added, so that no user can make a cgroup that is chosen over one of root's */
};

struct candidate {
	struct match match;
	int64_t fit; /* the greatest wins; 0 does not fit */
	bool is_name_pending;
};

struct search {
	const char *wanted;
	char real_unit[NAME_BYTES]; /* if `wanted` is an alias; else "" */
	bool wait;
	const struct cgroups *cgroups;
	struct container_runtimes *runtimes;
	VEC(struct candidate) candidates;
};

static bool was_made_by_root(const struct search *search, const struct cgroup *cgroup)
{
	const struct cgroup *parent = cgroups_parent(search->cgroups, cgroup);

	return !parent || !parent->owner;
}

static bool judge_container(struct search *search, struct candidate *candidate)
{
	const struct cgroup *cgroup = candidate->match.cgroup;
	size_t length = strlen(search->wanted);
	struct container container;

	if (!runtimes_identify(search->runtimes, cgroup, &container))
		return false;
	container_describe(&container, candidate->match.description, DESCRIPTION_BYTES);
	candidate->is_name_pending = !*container.name && strstr(cgroup->path, "kubepods");
	if (!strcasecmp(container.id.text, search->wanted))
		candidate->fit = FIT_ID;
	else if (layout_name_matches(container.name, search->wanted))
		candidate->fit = FIT_NAME;
	else if (!strncasecmp(container.id.text, search->wanted, length) &&
		 (!search->wait || length >= MIN_SURE_PREFIX_CHARS))
		candidate->fit = FIT_ID_PREFIX;
	if ((candidate->fit > FIT_ID_PREFIX ||
	     (candidate->fit && length >= MIN_SURE_PREFIX_CHARS)) &&
	    !container.is_named_by_user && was_made_by_root(search, cgroup))
		candidate->fit += FIT_OF_ROOT;
	return true;
}

static bool judge_pod(struct search *search, struct candidate *candidate)
{
	char name[NAME_BYTES];
	struct pod_uid uid;

	if (!runtimes_identify_pod(search->runtimes, search->cgroups, candidate->match.cgroup, name,
				   &uid))
		return false;
	snprintf(candidate->match.description, DESCRIPTION_BYTES,
		 *name ? "%s (pod %.8s)" : "%spod %s", name, uid.text);
	candidate->is_name_pending = !*name;
	if (!strcasecmp(uid.text, search->wanted))
		candidate->fit = FIT_ID;
	else if (layout_name_matches(name, search->wanted))
		candidate->fit = FIT_NAME;
	if (candidate->fit && was_made_by_root(search, candidate->match.cgroup))
		candidate->fit += FIT_OF_ROOT;
	return true;
}

/* Users' managers and containers have units too. Like systemctl, we mean the outermost. */
static bool judge_unit(struct search *search, struct candidate *candidate)
{
	const struct cgroup *cgroup = candidate->match.cgroup;
	const char *name = basename(cgroup->path);
	const char *type = strrchr(name, '.');

	if (layout_is_unit(cgroup->path, search->wanted) ||
	    (*search->real_unit && layout_is_unit(cgroup->path, search->real_unit))) {
		candidate->fit = INT32_MAX;
		for (const struct cgroup *above = cgroups_parent(search->cgroups, cgroup); above;
		     above = cgroups_parent(search->cgroups, above))
			candidate->fit -= !strstr(basename(above->path), ".slice");
	}
	snprintf(candidate->match.description, DESCRIPTION_BYTES, "%s", name);
	return candidate->fit || (type && !strcmp(type, ".service"));
}

static const struct {
	const char *noun;
	bool (*judge)(struct search *search, struct candidate *candidate);
} kinds[] = {
	[SCOPE_CONTAINER] = { "container", judge_container },
	[SCOPE_POD] = { "pod", judge_pod },
	[SCOPE_UNIT] = { "unit", judge_unit },
};

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->fit != b->fit)
		return a->fit < b->fit ? 1 : -1;
	return strcmp(a->match.description, b->match.description);
}

static void list_candidates(FILE *out, const struct search *search, size_t count, bool by_path)
{
	for (size_t i = 0; i < count && i < MAX_LISTED; i++) {
		const struct match *match = &search->candidates.items[i].match;

		fprintf(out, "%s%s", i ? ", " : "",
			by_path ? match->cgroup->path : match->description);
	}
	if (count > MAX_LISTED)
		fprintf(out, " and %zu more", count - MAX_LISTED);
}

static int refuse(const struct search *search, enum scope_kind kind, size_t fitting,
		  struct cb_error *err)
{
	*err = (struct cb_error){};

	scoped(file) FILE *out = fmemopen(err->message, sizeof(err->message) - 1, "w");
	const char *noun = kinds[kind].noun;

	if (!out)
		return error_no_memory(err);
	if (fitting) {
		fprintf(out, "\"%s\" fits %zu %ss: ", search->wanted, fitting, noun);
		list_candidates(out, search, fitting, kind == SCOPE_UNIT);
		fputs(kind == SCOPE_UNIT ? "; give one to --cgroup" : "; give one's id", out);
		return -ENOTUNIQ;
	}
	fprintf(out, "no %s named \"%s\"; %s", noun, search->wanted,
		search->candidates.count ? "running: " : "none is running");
	list_candidates(out, search, search->candidates.count, false);
	if (*search->runtimes->client_error.message)
		fprintf(out, "; names are missing (%s)", search->runtimes->client_error.message);
	return -ENOENT;
}

/* An alias, such as sshd.service, is a link to the unit's file. The cgroup has the real name. */
static void resolve_unit_alias(const char *typed, char real_unit[NAME_BYTES])
{
	static const char *const folders[] = { "/etc", "/run", "/usr/local/lib", "/usr/lib",
					       "/lib" };
	const char *type =
		layout_has_unit_type(typed) ? strrchr(typed, '.') : typed + strlen(typed);
	/* An instance, NAME@INSTANCE, has the aliases of its template, NAME@. */
	const char *instance = strchr(typed, '@') ? strchr(typed, '@') + 1 : type;

	for (size_t i = 0; instance <= type && i < ARRAY_SIZE(folders); i++) {
		char link[PATH_MAX], file[PATH_MAX];

		snprintf(link, sizeof(link), "%s/systemd/system/%.*s%s", folders[i],
			 (int)(instance - typed), typed, *type ? type : ".service");
		if (!realpath(link, file))
			continue;

		const char *name = basename(file), *suffix = strrchr(name, '.');

		if (suffix)
			snprintf(real_unit, NAME_BYTES, "%.*s%.*s%s", (int)(suffix - name), name,
				 (int)(type - instance), instance, suffix);
		return;
	}
}

/* `docker inspect` prints "/web", and Kubernetes "containerd://ID". */
static const char *bare_name(const char *typed)
{
	const char *scheme_end = strstr(typed, "://");
	const char *name = scheme_end ? scheme_end + strlen("://") : typed + (*typed == '/');

	return *name ? name : typed;
}

static int choose(struct search *search, enum scope_kind kind, struct match *out,
		  bool *may_yet_match, struct cb_error *err)
{
	size_t fitting = 0;

	*may_yet_match = kind == SCOPE_CONTAINER && runtimes_is_starting(search->wanted);
	vec_for_each(cgroup, &search->cgroups->list) {
		struct candidate candidate = { .match.cgroup = cgroup };

		if (kinds[kind].judge(search, &candidate) &&
		    !vec_push(&search->candidates, candidate))
			return error_no_memory(err);
	}
	vec_sort(&search->candidates, compare_candidates);
	vec_for_each(candidate, &search->candidates) {
		fitting += candidate->fit && candidate->fit == search->candidates.items[0].fit;
		*may_yet_match |= candidate->is_name_pending;
	}
	if (fitting != 1)
		return refuse(search, kind, fitting, err);
	*out = search->candidates.items[0].match;
	return 0;
}

int search_cgroups(const struct scope_request *request, const struct cgroups *cgroups,
		   struct container_runtimes *runtimes, struct match *out, bool *may_yet_match,
		   struct cb_error *err)
{
	struct search search = { .wanted = bare_name(request->value),
				 .wait = request->wait,
				 .cgroups = cgroups,
				 .runtimes = runtimes };

	if (request->kind == SCOPE_UNIT)
		resolve_unit_alias(search.wanted, search.real_unit);

	int rc = choose(&search, request->kind, out, may_yet_match, err);

	vec_deinit(&search.candidates);
	return rc;
}
