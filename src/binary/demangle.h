#pragma once

#include "binary/location.h"

/*
 * Turns a C++ or Rust symbol into its source name, without parameters or hashes, in place.
 * Any other name stays as it is.
 */
void demangle(char name[MAX_NAME_BYTES]);
