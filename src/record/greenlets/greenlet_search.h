// Finds all greenlets of another process. Nothing keeps a list of them, so it goes through the lists of the
// garbage collector, which takes time in proportion to the number of objects. The program runs meanwhile.
// That works from Python 3.8, but not in a free-threaded build, whose collector has no lists.
#pragma once
#include "common/cpython/greenlets.h"
#include "record/attach/remote_memory.h"

typedef VEC(uint64_t) greenlet_vec;

// Sets `out` to the addresses of greenlet objects, started or not. Returns false if some may be missing.
// `remote` must have been begun.
bool greenlet_search(const struct cpython_runtime *runtime, struct remote_memory *remote, greenlet_vec *out);
