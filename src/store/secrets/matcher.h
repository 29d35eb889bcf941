// Regular expressions, on PCRE2. They work on bytes, so the text need not be valid UTF-8, and may hold NULs.
// One thread at a time.
#pragma once
#include <stdbool.h>

#include "common/base/idmap.h"
#include "common/base/vec.h"

// A part of a text. Both are NULL for a group that took no part in a match.
struct slice {
    const char *start, *end;
};

struct regex_match {
    struct slice whole, first_group, second_group;
};

// All zeros at first.
struct matcher {
    struct idmap by_address;
    VEC(void *) compiled;
    void *match_data, *limits;
    bool has_failed; // some search could not be finished, and was answered with "no match"
};

// Finds the first match that begins at or after `from`. The pattern sees nothing outside `subject`, and `\G`
// in it stands for `from`. `pattern` must be a constant: it is compiled once, and known by its address.
bool matcher_find(struct matcher *matcher, const char *pattern, struct slice subject, const char *from,
                  struct regex_match *out);
// Whether there is a match anywhere in `subject`.
bool matcher_test(struct matcher *matcher, const char *pattern, struct slice subject);
void matcher_fini(struct matcher *matcher);
