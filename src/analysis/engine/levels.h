// Sizes over time, such as that of the heap or the resident one, summed over processes. All zeros is none.
#pragma once
#include "analysis/engine/selection.h"

struct level_change {
    int64_t time_ns, bytes; // by how much
    uint32_t series;
};

struct levels {
    VEC(struct level_change) changes;
    struct idmap places;
    VEC(struct level_part {
        process_id process;
        size_t last; // of its changes
        int64_t bytes;
    }) parts;
};

// A process's changes must come in their order. What it has at its end goes with it.
void levels_change(struct levels *levels, process_id process, struct level_change change);
// Adds the readings of one kind: as a series for each group, or as one.
MUST_USE bool levels_read(struct levels *levels, struct selection *selection, enum event_kind kind,
                          bool by_group, struct error *err);
// After the last change, and before any look-up.
void levels_seal(struct levels *levels, const struct result *result);
void levels_fini(struct levels *levels);

struct level {
    uint32_t series;
    int64_t from_ns, to_ns, bytes;
};

// Calls `visit` for each stretch of the selected span in which a series stayed the same, and above 0.
void levels_each(const struct levels *levels, const struct selection *selection,
                 void (*visit)(void *context, struct level level), void *context);
// The first of the highest; all zeros if there is none.
struct level levels_highest(const struct levels *levels, const struct selection *selection);
// The same for the difference of two that have one series each.
struct level levels_highest_without(const struct levels *levels, const struct levels *part,
                                    const struct selection *selection);
// Of all series together.
int64_t levels_at(const struct levels *levels, int64_t time_ns);
