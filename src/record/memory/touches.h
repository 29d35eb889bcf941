// Says which code has touched the new pages of an arena, from the CPU samples of the same time.
//
// A thread that writes to a page has its address in a register, and takes a page fault if the page is new. So
// a sample is kept as a *touch* if one of its registers points into an arena, and its thread has taken faults
// since the sample before. An arena's new pages are shared among its touches in proportion to those faults.
// That holds for pages of any size, since the bytes come from the page map. Threads that are busy elsewhere
// get nothing, however many faults they take.
#pragma once
#include "record/memory/regions.h"
#include "record/pools/errand.h"

enum touch_kind {
    TOUCH_OF_NEW_PAGE,   // points to a page that no reading had found resident
    TOUCH_OF_KNOWN_PAGE, // points to one that it had
    TOUCH_OF_FREED_PAGE, // points to one that was freed lazily, which takes no fault to use again
    TOUCH_BY_CALL,       // is of a system call such as `read`, and so has no registers that could point
    TOUCH_BY_MAPPING,    // is no sample, but the call that mapped the arena
};

struct touch {
    struct event origin; // its time, thread, stack and context
    uint64_t address;    // where it points
    location_id marker;  // of the arena there; see `struct region`
    uint32_t weight;     // at least 1
    enum touch_kind kind;
    struct errand errand; // if it is a pool's worker, whose caller is not known yet
    bool is_spent;        // the pages of its time have been counted
};
typedef VEC(struct touch) touch_vec;

// Touches must be added at about their time. The oldest are dropped if there are very many.
void touches_add(touch_vec *touches, struct touch touch);
// Copies the touches of that kind to `out`, in the order of their addresses, and marks them as spent.
// It takes those that are not spent yet, and point between `start` and `end`.
void touches_spend(touch_vec *touches, enum touch_kind kind, uint64_t start, uint64_t end, touch_vec *out);
// For pages that have no touches of their own, such as the last few that a call fills: the newest touch in
// that arena, or failing that in one of the same library. NULL if there is none.
const struct touch *touches_find_newest(const touch_vec *touches, const struct region *arena);
// The same for lazily freed pages.
const struct touch *touches_find_newest_reuse(const touch_vec *touches);
// Marks the touches of lazily freed pages before that time as spent.
void touches_spend_reuse_before(touch_vec *touches, int64_t time_ns);
// Call this once the new pages up to that time have been counted. It drops the touches that are long past.
void touches_settle(touch_vec *touches, int64_t time_ns);
// Sets `out` to each touch's share of `count` things.
void touches_share(const touch_vec *touches, int64_t count, int64_t *out);
