/* The value of --listen. What is accepted reads the same once it has been written out. */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "agent/address.h"
#include "base/scoped.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	scoped(free) char *text = strndup((const char *)bytes, size);
	union address first, second;
	struct cb_error err;

	if (address_parse(text, &first, &err) == 0) {
		int rc = address_parse(address_format(&first).text, &second, &err);

		assert(rc == 0 &&
		       !strcmp(address_format(&first).text, address_format(&second).text));
	}
	return 0;
}
