#include "record/waits/releases.h"

#include "common/base/hash.h"
#include "record/core/recording.h"

enum { MOST_OBJECTS = 1 << 14, MOST_PIDS = 1 << 18 };

static uint64_t key_of(process_id process, struct wire_target target)
{
    return releases_are_shared(target.object) ? target.identity : hash_word(process, wire_lock_of(target));
}

void releases_forget_before(struct releases *releases, int64_t time_ns)
{
    size_t kept = 0;
    idmap_fini(&releases->by_object);
    for (size_t i = 0; i < releases->lists.count; i++) {
        struct release_list *list = &releases->lists.at[i];
        if (release_list_latest_ns(list) < time_ns) {
            release_list_fini(list);
            continue;
        }
        releases->lists.at[kept] = *list;
        releases->keys.at[kept++] = releases->keys.at[i];
        idmap_put(&releases->by_object, releases->keys.at[i], (uint32_t)kept);
    }
    releases->lists.count = releases->keys.count = kept;
}

// The objects that are still being released are the ones that threads may be queued for.
static void forget_older_objects(struct releases *releases)
{
    double sum_ns = 0;
    vec_each (list, &releases->lists)
        sum_ns += (double)release_list_latest_ns(list);
    releases_forget_before(releases, (int64_t)(sum_ns / (double)releases->lists.count) + MICROSECOND);
}

void releases_add(struct releases *releases, process_id process, struct wire_target target,
                  struct release release)
{
    uint64_t key = key_of(process, target);
    uint32_t place = idmap_get(&releases->by_object, key);
    if (!place && releases->lists.count == MOST_OBJECTS)
        forget_older_objects(releases);
    if (!place) {
        vec_push(&releases->keys, key);
        place = (uint32_t)releases->keys.count;
        idmap_put(&releases->by_object, key, place);
    }
    release_list_add(vec_slot(&releases->lists, place - 1), release);
}

void releases_add_socket_pair(struct releases *releases, const struct wire_socket_pair *pair)
{
    if (releases->other_ends.count >= MOST_PIDS) {
        idmap_fini(&releases->by_socket);
        releases->other_ends.count = 0;
    }
    for (int end = 0; end < 2; end++) {
        vec_push(&releases->other_ends, pair->ends[!end]);
        idmap_put(&releases->by_socket, pair->ends[end], (uint32_t)releases->other_ends.count);
    }
}

void releases_add_child(struct releases *releases, pid_t pid, thread_id thread)
{
    if (releases->first_threads.count >= MOST_PIDS)
        idmap_fini(&releases->first_threads);
    idmap_put(&releases->first_threads, (uint64_t)pid, thread);
}

static void put_stretch(struct gate *gate, struct wait_event stretch, const struct event *whole,
                        int64_t from_ns, int64_t to_ns)
{
    stretch.event.time_ns = from_ns;
    stretch.event.duration_ns = to_ns - from_ns;
    if (whole->duration_ns)
        stretch.event.value =
            recording_round(part_of(whole->value, to_ns - whole->time_ns, whole->duration_ns)) -
            recording_round(part_of(whole->value, from_ns - whole->time_ns, whole->duration_ns));
    stretch.whole_ns = to_ns - whole->time_ns;
    gate_put_event(gate, EVENT_WAIT, &stretch.event);
}

// The time from the last release to the waking goes with that release.
static void put_stretches(struct releases *releases, struct gate *gate, uint64_t key,
                          const struct wait_event *whole)
{
    uint32_t place = key ? idmap_get(&releases->by_object, key) : 0;
    int64_t from_ns = whole->event.time_ns, end_ns = from_ns + whole->event.duration_ns;
    releases->stretches.count = 0;
    if (place)
        release_list_split(&releases->lists.at[place - 1], whole, &releases->stretches);
    struct wait_event stretch = *whole;
    stretch.count = 0;
    stretch.ending = WAIT_ENDED;
    for (size_t i = 0; i < releases->stretches.count; i++) {
        const struct release *release = &releases->stretches.at[i];
        stretch.releaser = release->thread;
        stretch.release_stack = release->stack;
        if (i + 1 == releases->stretches.count && !whole->ending)
            break;
        if (release->time_ns > from_ns)
            put_stretch(gate, stretch, &whole->event, from_ns, release->time_ns);
        from_ns = release->time_ns;
        stretch.releaser = stretch.release_stack = 0;
    }
    stretch.count = whole->count;
    stretch.ending = whole->ending;
    put_stretch(gate, stretch, &whole->event, from_ns, end_ns);
}

void releases_put_wait(struct releases *releases, struct gate *gate, process_id process,
                       struct wire_target target, const struct wait_event *wait)
{
    if (releases_are_shared(target.object) || target.object == WIRE_ON_CHILD)
        vec_push(&releases->held, {.target = target, .event = *wait});
    else
        put_stretches(releases, gate, wait->kind <= WAIT_LOCK ? key_of(process, target) : 0, wait);
}

void releases_settle(struct releases *releases, struct gate *gate, bool all)
{
    size_t ripe = all ? releases->held.count : releases->old_held;
    for (size_t i = 0; i < ripe; i++) {
        struct shared_wait *wait = &releases->held.at[i];
        uint32_t end = idmap_get(&releases->by_socket, wait->target.identity);
        if (wait->target.object == WIRE_ON_CHILD)
            wait->event.releaser = idmap_get(&releases->first_threads, wait->target.address);
        put_stretches(releases, gate, end ? releases->other_ends.at[end - 1] : wait->target.identity,
                      &wait->event);
    }
    vec_drop_first(&releases->held, ripe);
    releases->old_held = releases->held.count;
}

void releases_fini(struct releases *releases)
{
    releases_forget_before(releases, INT64_MAX);
    vec_fini(&releases->lists);
    vec_fini(&releases->keys);
    idmap_fini(&releases->by_socket);
    vec_fini(&releases->other_ends);
    idmap_fini(&releases->first_threads);
    vec_fini(&releases->held);
    vec_fini(&releases->stretches);
    lock_lives_fini(&releases->lives);
    servers_fini(&releases->servers);
}
