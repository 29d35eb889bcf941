#include "record/memory/touches.h"

#include "common/base/clock.h"
#include "common/base/numbers.h"

// For this long a touch can stand in for the code that has touched pages unsampled.
#define LIFETIME_NS (250 * MILLISECOND)
enum { MOST_TOUCHES = 1 << 15 };

void touches_add(touch_vec *touches, struct touch touch)
{
    if (touches->count == MOST_TOUCHES)
        vec_drop_first(touches, MOST_TOUCHES / 4);
    vec_push(touches, touch);
}

static int compare_addresses(const void *left, const void *right)
{
    const struct touch *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address)
                                    : COMPARE(a->origin.time_ns, b->origin.time_ns);
}

void touches_spend(touch_vec *touches, enum touch_kind kind, uint64_t start, uint64_t end, touch_vec *out)
{
    vec_each (touch, touches) {
        if (touch->kind == kind && !touch->is_spent && touch->address >= start && touch->address < end) {
            touch->is_spent = true;
            vec_push(out, *touch);
        }
    }
    vec_sort(out, compare_addresses);
}

const struct touch *touches_find_newest(const touch_vec *touches, const struct region *arena)
{
    const struct touch *of_library = NULL, *of_call = NULL;
    for (size_t i = touches->count; i-- > 0;) {
        const struct touch *touch = &touches->at[i];
        if (touch->kind == TOUCH_OF_FREED_PAGE)
            continue;
        if (touch->address >= arena->start && touch->address < arena->end)
            return touch;
        if (!of_library && touch->marker == arena->marker && touch->kind != TOUCH_BY_MAPPING)
            of_library = touch;
        if (!of_call && touch->kind == TOUCH_BY_CALL)
            of_call = touch;
    }
    return of_library ? of_library : of_call;
}

const struct touch *touches_find_newest_reuse(const touch_vec *touches)
{
    for (size_t i = touches->count; i-- > 0;)
        if (touches->at[i].kind == TOUCH_OF_FREED_PAGE)
            return &touches->at[i];
    return NULL;
}

void touches_spend_reuse_before(touch_vec *touches, int64_t time_ns)
{
    vec_each (touch, touches)
        if (touch->kind == TOUCH_OF_FREED_PAGE && touch->origin.time_ns < time_ns)
            touch->is_spent = true;
}

// The reuse of lazily freed pages is measured less often, so its touches wait for that.
void touches_settle(touch_vec *touches, int64_t time_ns)
{
    size_t kept = 0;
    vec_each (touch, touches) {
        if (touch->kind != TOUCH_OF_FREED_PAGE && touch->origin.time_ns < time_ns)
            touch->is_spent = true;
        if (!touch->is_spent || touch->origin.time_ns > time_ns - LIFETIME_NS)
            touches->at[kept++] = *touch;
    }
    touches->count = kept;
}

void touches_share(const touch_vec *touches, int64_t count, int64_t *out)
{
    int64_t whole_weight = 0, weight_so_far = 0, shared_so_far = 0;
    vec_each (touch, touches)
        whole_weight += touch->weight;
    for (size_t i = 0; i < touches->count; i++) {
        weight_so_far += touches->at[i].weight;
        out[i] = part_of(count, weight_so_far, MAX(whole_weight, 1)) - shared_so_far;
        shared_so_far += out[i];
    }
}
