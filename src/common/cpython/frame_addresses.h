// Lists where a thread's Python frames are, without reading their code. If the thread runs meanwhile, the
// inner ones may be stale. SIGNAL-SAFE.
#pragma once
#include "common/cpython/objects.h"

// Fills `out` from the innermost frame, and returns their number; 0 if they are more than `capacity`.
size_t cpython_list_frame_addresses(const struct cpython_objects *objects, uint64_t thread_state,
                                    uint64_t *out, size_t capacity);
