// Computes the hash that an interpreter gives to a str, so that a key in a large dict can be found with a few
// reads. SIGNAL-SAFE.
#pragma once
#include "common/cpython/objects.h"

// `text` has the characters as the interpreter stores them, in `length` bytes. The hash is only a hint: it is
// wrong for Python 2, and for a build that chose another hash function.
uint64_t cpython_hash_of_text(const struct cpython_objects *objects, const char *text, size_t length);
