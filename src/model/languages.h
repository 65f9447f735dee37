/*
 * Languages whose functions have no machine address. Each of their frames is given one, in a module
 * such as "[python]" that no file stands behind.
 */
#pragma once

enum language {
	LANGUAGE_NONE,
	LANGUAGE_PYTHON,
	LANGUAGE_JAVA,
	LANGUAGE_JAVASCRIPT,
	LANGUAGES
};

/* The path of its module. */
const char *language_module(enum language language);

/* LANGUAGE_NONE for any other path. */
enum language language_of_module(const char *path);
