#include "model/languages.h"

#include <string.h>

static const char *const modules[LANGUAGES] = {
	[LANGUAGE_PYTHON] = "[python]",
	[LANGUAGE_JAVA] = "[java]",
	[LANGUAGE_JAVASCRIPT] = "[javascript]",
};

const char *language_module(enum language language)
{
	return modules[language];
}

enum language language_of_module(const char *path)
{
	for (enum language language = LANGUAGE_NONE + 1; *path == '[' && language < LANGUAGES;
	     language++)
		if (strcmp(path, modules[language]) == 0)
			return language;
	return LANGUAGE_NONE;
}
