// What the page asks, as names and values. The names are those of `plait report`'s options, and a few more.
#pragma once
#include "common/base/buffer.h"
#include "common/base/cleanup.h"
#include "common/base/error.h"

struct parameter {
    const char *name, *value;
};

// It borrows its texts.
typedef VEC(struct parameter) question;

// The last of that name; NULL if there is none, or it is empty.
const char *question_get(const question *asked, const char *name);
// Leaves `*out` as it is if there is none, and holds it to `most`.
MUST_USE bool question_get_count(const question *asked, const char *name, int64_t most, int64_t *out,
                                 struct error *err);
