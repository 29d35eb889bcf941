// Computes the hash that an interpreter gives to a str, which finds a key in a large dict with a few reads.
// SIGNAL-SAFE.
#pragma once
#include "common/cpython/objects.h"

// `text` is ASCII. Only a hint: it is wrong for Python 2, and for a build that chose another function.
uint64_t cpython_hash_of_text(const struct cpython_objects *objects, const char *text);
