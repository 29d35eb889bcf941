#include "record/pools/wakes.h"

#include "record/waits/releases.h"

enum { MOST_OBJECTS = 1024 }; // in a generation

uint64_t wakes_object_of(struct wire_target target)
{
    return releases_are_shared(target.object) ? target.identity : wire_lock_of(target);
}

static struct wake *find(const struct wake_generation *generation, uint64_t object)
{
    uint32_t position = idmap_get(&generation->by_object, object);
    return position ? &generation->wakes.at[position - 1] : NULL;
}

static void generation_fini(struct wake_generation *generation)
{
    idmap_fini(&generation->by_object);
    vec_fini(&generation->wakes);
}

void wakes_add(struct wakes *wakes, struct wake wake)
{
    struct wake_generation *current = &wakes->current;
    struct wake *earlier = find(current, wake.object);
    if (earlier) {
        *earlier = wake;
        return;
    }
    if (current->wakes.count == MOST_OBJECTS) {
        generation_fini(&wakes->previous);
        wakes->previous = *current;
        *current = (struct wake_generation){0};
    }
    vec_reserve(&current->wakes, current->wakes.count + 1);
    vec_push(&current->wakes, wake);
    idmap_put(&current->by_object, wake.object, (uint32_t)current->wakes.count);
}

const struct wake *wakes_find(const struct wakes *wakes, uint64_t object, int64_t since_ns)
{
    const struct wake *wake = find(&wakes->current, object);
    if (!wake)
        wake = find(&wakes->previous, object);
    return object && wake && wake->time_ns >= since_ns ? wake : NULL;
}

void wakes_fini(struct wakes *wakes)
{
    generation_fini(&wakes->current);
    generation_fini(&wakes->previous);
}
