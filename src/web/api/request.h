// The query parameters of an HTTP request from the viewer's web page. The names are those of `plait report`'s
// options, and a few more.
#pragma once
#include "common/base/buffer.h"
#include "common/base/cleanup.h"
#include "common/base/error.h"

struct parameter {
    const char *name, *value;
};

// It borrows its texts.
typedef VEC(struct parameter) request_parameters;

// Returns the value of the last parameter with that name; NULL if there is none, or it is empty.
const char *request_get(const request_parameters *parameters, const char *name);
// Parses the parameter as a count into `*out`, which keeps its value if the parameter is missing. Either way
// `*out` is capped at `most`.
MUST_USE bool request_get_count(const request_parameters *parameters, const char *name, int64_t most,
                                int64_t *out, struct error *err);
