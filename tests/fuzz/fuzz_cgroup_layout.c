/* Names of cgroups and logs: whoever may make a cgroup chooses them. */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "base/scoped.h"
#include "scope/layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	scoped(free) char *text = strndup((const char *)bytes, size);
	struct container_id id;
	enum runtime runtime;
	char name[NAME_BYTES];
	struct pod_uid uid;

	if (layout_container(text, &runtime, &id))
		assert(strlen(id.text) == CONTAINER_ID_CHARS && strstr(text, id.text));
	if (layout_pod(text, &uid))
		assert(!strchr(uid.text, '_'));
	if (layout_container_log(text, name, &id))
		assert(layout_name_matches(name, name) && strstr(text, id.text));
	if (layout_pod_log(text, name, &uid))
		assert(strchr(name, '/'));
	layout_is_unit(text, text + strlen(text) / 2);
	return 0;
}
