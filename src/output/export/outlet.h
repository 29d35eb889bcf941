// Where an export goes, a piece at a time, so that its size does not matter.
#pragma once
#include <zlib.h>

#include "common/base/buffer.h"
#include "common/base/cleanup.h"
#include "common/base/error.h"

// All zeros at first, but for the descriptor. An exporter adds to `pending`.
struct outlet {
    int fd;
    buffer pending;
    bool is_gzip;
    z_stream gzip;
    int failure; // the errno of the first write that failed; later ones are left out
};

// Before the first byte.
void outlet_use_gzip(struct outlet *outlet);
// Writes what is pending, if that is worth a system call.
void outlet_flow(struct outlet *outlet);
MUST_USE bool outlet_finish(struct outlet *outlet, struct error *err);
void outlet_fini(struct outlet *outlet);
