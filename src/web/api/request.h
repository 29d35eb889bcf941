// The parameters of a request from the page. The names are those of `plait report`'s options, and a few more.
#pragma once
#include "common/base/buffer.h"
#include "common/base/cleanup.h"
#include "common/base/error.h"

struct parameter {
    const char *name, *value;
};

// It borrows its texts.
typedef VEC(struct parameter) request_parameters;

// The last of that name; NULL if there is none, or it is empty.
const char *request_get(const request_parameters *parameters, const char *name);
// Leaves `*out` as it is if there is none, and holds it to `most`.
MUST_USE bool request_get_count(const request_parameters *parameters, const char *name, int64_t most,
                                int64_t *out, struct error *err);
