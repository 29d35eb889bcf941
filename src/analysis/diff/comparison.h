// What changed between two results (recorded profiles), and whether that is more than noise. docs/diff.md has
// the reasoning.
//
// The two results are its sides. An aspect is one way to compare them, as --by names it. A change is one row:
// a function, an NVTX range, a wait or a node of the call tree, with its amount on each side.
#pragma once
#include <math.h>

#include "analysis/diff/matching.h"
#include "analysis/engine/regrouping.h"

enum aspect { BY_FUNCTION, BY_RANGE, BY_WAIT, BY_MEMORY, BY_TREE, ASPECT_COUNT };
extern const char *const aspect_names[ASPECT_COUNT];

// A sum in one result: nanoseconds or bytes.
struct amount {
    int64_t value;
    double variance;
};

// One amount on both sides.
struct pair {
    struct amount of[SIDE_COUNT];
};

static inline int64_t pair_change(const struct pair *pair)
{
    return pair->of[NEW].value - pair->of[BASE].value;
}

// Three standard errors.
static inline int64_t pair_uncertainty(const struct pair *pair)
{
    return llround(fmin(3 * sqrt(fmax(pair->of[BASE].variance + pair->of[NEW].variance, 0)), 0x1p62));
}

// Says what a change is about. Has no padding, so that it can be hashed. Its texts belong to the comparison's
// `matching`, which pairs the functions of the two sides.
struct change_key {
    struct function_key function;    // for a range, its name and its domain
    const char *object;              // of a wait
    const struct group_texts *group; // in a comparison of groups, whose `metric` is an enum cost_metric
    uint32_t parent;                 // in the tree: the parent's id, or 0
    uint16_t aspect;
    uint8_t metric;  // METRIC_WALL for a range
    uint8_t is_idle; // a wait of a thread with nothing to do, which only mirrors the elapsed time
};

struct change {
    struct change_key key;
    struct frame_label label; // as the new result has it, if it does
    struct pair total, self;  // the second only for functions and the tree
    int64_t counts[SIDE_COUNT];
    uint32_t id; // from 1, in the order in which changes are found
    uint32_t depth;
    bool is_of_tasks; // the waits of suspended tasks, which are sampled and so have no count
    bool is_significant;
    double rank; // the higher, the more it tells
};

// The caller sets the first three fields, and leaves the rest at zero. The queries of the sides must have
// `skips_task_waits`, since the time of suspended tasks grows with their number and not with a run's length.
struct comparison {
    struct selection *sides[SIDE_COUNT]; // the events of each result that the user's filters keep
    unsigned aspects;                    // a set; 0 for all that both results have, except the tree
    const char *range;                   // a pattern; if it is not NULL, the whole is the time of such ranges

    struct change whole;        // the change of the whole run
    VEC(struct change) changes; // in the end by aspect, and the most telling first; a node after its parent
    warning_vec warnings;
    struct matching matching;
    struct interner keys;
    id_vec range_changes[SIDE_COUNT]; // by range: its change's id, or 0
};

// Fails, and says why, if the two cannot be compared.
MUST_USE bool comparison_make(struct comparison *comparison, struct error *err);
// Whether the whole grew by more than that part of itself, beyond the uncertainty.
bool comparison_exceeds(const struct comparison *comparison, double limit);
void comparison_fini(struct comparison *comparison);

// In place of comparison_make: for VTune's difference report, pairs the groups of the two sides by their
// names. Each group gets a change for each of the rule's needed metrics, in their order. The group that
// changed most in the first of them comes first. Nothing is judged to be noise.
void comparison_make_of_groups(struct comparison *comparison, struct regrouping_rule rule);

// For the code of the aspects. The change is added if it is new, and is valid until the next call.
struct change *comparison_find(struct comparison *comparison, struct change_key key);
// The same for a frame, which gives the key its function and the change its label.
struct change *comparison_find_frame(struct comparison *comparison, enum side side,
                                     const struct result_frame *frame, struct change_key key);
