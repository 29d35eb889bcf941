// The result files that go into a merge, which are its "parts", and where each begins on the merged result's
// time axis.
#pragma once
#include "store/read/result.h"

struct part {
    const char *path;
    const char *clock;      // equal pointers for results that one kernel recorded; "" if there were several
    const char *identities; // an id for each recording in it, with spaces between
    int64_t start_unix_ns, clock_start_ns;
    int64_t utc_error_ns, clock_error_ns; // of its clock, and among its own hosts; or RESULT_ABSENT
    int64_t elapsed_ns, cpus, host_cpus, has_waits, memory_interval;
    int64_t shift_ns; // from the start of the merged result
};

struct parts {
    VEC(struct part) all;
    struct interner texts;
    int64_t start_unix_ns, clock_count;
    int64_t error_ns; // between any two of them; or RESULT_ABSENT
};

// Fails if the file cannot be read, or cannot be merged with the others.
MUST_USE bool parts_add(struct parts *parts, const char *path, struct error *err);
// Sets the shifts and the error. `range` may name an NVTX range that ends at the same moment on every host.
MUST_USE bool parts_align(struct parts *parts, const char *range, struct error *err);
void parts_fini(struct parts *parts);

// Whether no earlier part has its clock.
bool parts_is_first_of_clock(const struct parts *parts, const struct part *part);

static inline bool part_shares_clock(const struct part *a, const struct part *b)
{
    return a == b || (a->clock == b->clock && *a->clock);
}
