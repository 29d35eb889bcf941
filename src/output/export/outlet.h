// An outlet is a buffered writer for an export, which can also compress. It keeps a large export out of
// memory.
#pragma once
#include <zlib.h>

#include "common/base/buffer.h"
#include "common/base/cleanup.h"
#include "common/base/error.h"

// Starts as all zeros, except for `fd`. An exporter appends its bytes to `pending`.
struct outlet {
    int fd;
    buffer pending;
    bool is_gzip;
    z_stream gzip;
    int failure; // the errno of the first write that failed; later ones are left out
};

// Must be called before the first byte.
void outlet_use_gzip(struct outlet *outlet);
// Writes what is pending, if that is worth a system call.
void outlet_flow(struct outlet *outlet);
// Writes the rest, and fails if any write has failed.
MUST_USE bool outlet_finish(struct outlet *outlet, struct error *err);
void outlet_fini(struct outlet *outlet);
