// Follows a size over time, such as that of the heap or the resident size, summed over processes. A level is
// a stretch of time in which the size stayed the same. Several series can be followed at once, such as one
// for each group.
#pragma once
#include "analysis/engine/selection.h"

struct level_change {
    int64_t time_ns, bytes; // `bytes` is the growth, or negative for a fall
    uint32_t series;
};

// All zeros is an empty one.
struct levels {
    VEC(struct level_change) changes;
    struct idmap places;    // by process and series: the index into `parts` plus one
    VEC(struct level_part { // what one process adds to one series
        process_id process;
        size_t last;   // the index of its latest change
        int64_t bytes; // its size after that
    }) parts;
};

// A process's changes must come in the order of time. What it still has when it ends is taken off then.
void levels_change(struct levels *levels, process_id process, struct level_change change);
// Adds the sizes that events of that kind report, for the processes that the user's filters keep: as a series
// for each group of --group-by, or as one.
MUST_USE bool levels_read(struct levels *levels, struct selection *selection, enum event_kind kind,
                          bool by_group, struct error *err);
// Call this after the last change, and before any of the functions below.
void levels_seal(struct levels *levels, const struct result *result);
void levels_fini(struct levels *levels);

struct level {
    uint32_t series;
    int64_t from_ns, to_ns, bytes;
};

// Calls `visit` for each stretch of the selected span in which a series stayed the same, and above 0.
void levels_each(const struct levels *levels, const struct selection *selection,
                 void (*visit)(void *context, struct level level), void *context);
// The earliest of the highest levels; all zeros if there is none.
struct level levels_highest(const struct levels *levels, const struct selection *selection);
// The same for `levels` less `part`. Each must have just one series.
struct level levels_highest_without(const struct levels *levels, const struct levels *part,
                                    const struct selection *selection);
// The size at that time, of all series together.
int64_t levels_at(const struct levels *levels, int64_t time_ns);
