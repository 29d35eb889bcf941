#include "record/waits/release_list.h"

#include "common/base/hash.h"
#include "common/base/numbers.h"

enum {
    // A wait has up to this many exact stretches. Beyond that, stretches are joined, up to the wait's length
    // divided by this.
    PARTS_OF_A_WAIT = 32,
    // GIL waits are many, and the time that a thread holds the GIL is also measured directly.
    PARTS_OF_A_GIL_WAIT = 8,
    NEVER_JOINED = 128, // the newest releases, whose waits may have ended but not been read yet
};

// Makes `later` a part of the stretch that began at `from_ns`, and that `earlier` has ended so far.
static void join(struct release *earlier, struct release later, int64_t from_ns, uint64_t seed)
{
    uint64_t dice = hash_word(seed, (uint64_t)later.time_ns);
    int64_t drawn_ns = from_ns + (int64_t)(dice % (uint64_t)MAX(later.time_ns - from_ns, 1));
    if (drawn_ns >= earlier->time_ns)
        *earlier = later;
    earlier->time_ns = later.time_ns;
}

// A wait that spans an old release is at least as long as that release's age. So neighbours that are short
// for their age would be joined in any wait, and the list grows only with the logarithm of time.
static void join_old_releases(stretch_vec *releases)
{
    size_t first_new = releases->count - NEVER_JOINED, kept = 2;
    int64_t now_ns = releases->at[first_new].time_ns;
    for (size_t i = kept; i < releases->count; i++) {
        struct release release = releases->at[i];
        int64_t from_ns = releases->at[kept - 2].time_ns, age_ns = now_ns - release.time_ns;
        if (i < first_new && release.time_ns - from_ns <= age_ns / PARTS_OF_A_WAIT)
            join(&releases->at[kept - 1], release, from_ns, 0);
        else
            releases->at[kept++] = release;
    }
    releases->count = kept;
}

void release_list_add(struct release_list *list, struct release release)
{
    stretch_vec *releases = &list->releases;
    if (releases->count >= list->count_after_joining + (size_t)2 * NEVER_JOINED) {
        join_old_releases(releases);
        list->count_after_joining = releases->count;
    }
    vec_push(releases, release);
    for (size_t i = releases->count - 1; i > 0 && releases->at[i - 1].time_ns > release.time_ns; i--) {
        releases->at[i] = releases->at[i - 1];
        releases->at[i - 1] = release;
    }
}

int64_t release_list_latest_ns(const struct release_list *list)
{
    return list->releases.at[list->releases.count - 1].time_ns;
}

static bool is_same_holder(struct release a, struct release b)
{
    return a.thread == b.thread && a.stack == b.stack;
}

static void join_short_stretches(stretch_vec *stretches, const struct event *wait, int64_t longest_ns)
{
    size_t kept = 1;
    for (size_t i = kept; i < stretches->count; i++) {
        struct release release = stretches->at[i];
        int64_t from_ns = kept > 1 ? stretches->at[kept - 2].time_ns : wait->time_ns;
        if (release.time_ns - from_ns <= longest_ns)
            join(&stretches->at[kept - 1], release, from_ns, (uint64_t)wait->thread);
        else
            stretches->at[kept++] = release;
    }
    stretches->count = kept;
}

void release_list_split(const struct release_list *list, const struct wait_event *wait, stretch_vec *out)
{
    const struct event *event = &wait->event;
    const struct release *release = list->releases.at + list->releases.count, *end = release;
    while (release > list->releases.at && release[-1].time_ns >= event->time_ns)
        release--;
    out->count = 0;
    for (; release < end && release->time_ns <= event->time_ns + event->duration_ns; release++) {
        if (release->thread == event->thread)
            continue;
        if (out->count && is_same_holder(out->at[out->count - 1], *release))
            out->count--;
        vec_push(out, *release);
    }
    int64_t parts = wait->kind == WAIT_GIL ? PARTS_OF_A_GIL_WAIT : PARTS_OF_A_WAIT;
    if (out->count > (size_t)parts)
        join_short_stretches(out, event, event->duration_ns / parts);
}

void release_list_fini(struct release_list *list)
{
    vec_fini(&list->releases);
}
