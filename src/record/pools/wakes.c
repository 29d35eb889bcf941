#include "record/pools/wakes.h"

#include "common/base/hash.h"
#include "record/waits/releases.h"

enum { PLACES = 1024 };

uint64_t wakes_object_of(struct wire_target target)
{
    return releases_are_shared(target.object) ? target.identity : wire_lock_of(target);
}

void wakes_add(struct wakes *wakes, struct wake wake)
{
    *vec_slot(&wakes->by_hash, hash_mix(wake.object) % PLACES) = wake;
}

const struct wake *wakes_find(const struct wakes *wakes, uint64_t object, int64_t since_ns)
{
    size_t place = hash_mix(object) % PLACES;
    if (!object || place >= wakes->by_hash.count)
        return NULL;
    const struct wake *wake = &wakes->by_hash.at[place];
    return wake->object == object && wake->time_ns >= since_ns ? wake : NULL;
}

void wakes_fini(struct wakes *wakes)
{
    vec_fini(&wakes->by_hash);
}
