/* The symbols that Fedora and its relatives leave in stripped files, packed in .gnu_debugdata. */
#pragma once

#include "binary/sections.h"

/* An ELF file with the symbols that .dynsym lacks; NULL if there is none. */
struct binary *mini_debug_open(const struct sections *sections);
