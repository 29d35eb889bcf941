#include "analysis/measures/releaser_lookups.h"

#include "common/base/numbers.h"

// A sample answers a lookup only if it was taken at most REACH_IN_SAMPLES sampling intervals after the
// lookup's time.
enum { MOST_HOPS = 5, REACH_IN_SAMPLES = 4 };

struct search {
    struct selection *selection;
    struct releaser_lookup *lookups; // those that are not done, by thread and time
    size_t count;
};

static int compare_lookups(const void *left, const void *right)
{
    const struct releaser_lookup *a = left, *b = right;
    if (a->is_done != b->is_done)
        return a->is_done ? 1 : -1;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->time_ns, b->time_ns);
}

// How many lookups sort no later than `end`.
static size_t count_until(const struct search *search, const struct releaser_lookup *end)
{
    size_t low = 0;
    for (size_t high = search->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_lookups(&search->lookups[middle], end) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// A wait answers the lookups that lie within it. A sample answers those to which it is the next sample.
static void answer(void *context, const struct event *event, enum event_kind kind)
{
    struct search *search = context;
    const struct wait_event *wait = kind == EVENT_WAIT ? (const struct wait_event *)event : NULL;
    int64_t end_ns = event->time_ns + event->duration_ns;
    int64_t start_ns = event->duration_ns || wait ? event->time_ns : end_ns - REACH_IN_SAMPLES * event->value;
    struct releaser_lookup last = {.time_ns = end_ns, .thread = (thread_id)event->thread};
    for (size_t i = count_until(search, &last); i-- > 0;) {
        struct releaser_lookup *lookup = &search->lookups[i];
        if (lookup->thread != event->thread || lookup->time_ns < start_ns)
            break;
        int64_t distance_ns = wait ? -1 : end_ns - lookup->time_ns;
        if (distance_ns >= lookup->distance_ns)
            continue;
        struct stack_facts facts = selection_stack_facts(search->selection, event->stack);
        lookup->distance_ns = distance_ns;
        lookup->stack = (stack_id)event->stack;
        lookup->is_idle = wait && wait_is_idle(search->selection->result, &facts, wait);
        lookup->next = wait && wait->kind != WAIT_GIL ? (uint32_t)wait->releaser : 0;
    }
}

// Moves the lookup on to the thread that its current thread was waiting for. If that is not known, and the
// current thread is in another process than the waiter, it tries that process's main thread. The search ends
// at a stack that `has_work`: one with the user's own code, or with an executor's task.
static void follow_releaser(struct selection *selection, const id_vec *first_threads,
                            struct releaser_lookup *lookup)
{
    const struct result_thread *threads = selection->result->threads.at;
    process_id process = threads[lookup->thread].process;
    thread_id next = lookup->next;
    if (!next && process != threads[lookup->waiter].process && process < first_threads->count)
        next = first_threads->at[process];
    lookup->is_done = !next || next == lookup->thread || next == lookup->waiter ||
                      selection_stack_facts(selection, lookup->stack).has_work;
    if (!lookup->is_done)
        lookup->thread = next;
    if (!lookup->is_done || lookup->is_idle)
        lookup->stack = 0;
}

bool releaser_lookups_resolve(struct selection *selection, releaser_lookup_vec *lookups, struct error *err)
{
    const struct result *result = selection->result;
    SCOPED(drop_vec) id_vec first_threads = {0}; // by process
    for (thread_id thread = 1; thread < result->threads.count; thread++)
        if (result_is_first_thread(result, thread))
            *vec_slot(&first_threads, result->threads.at[thread].process) = thread;
    for (int hop = 0; hop < MOST_HOPS; hop++) {
        vec_sort(lookups, compare_lookups);
        struct search search = {selection, lookups->at, 0};
        for (; search.count < lookups->count && !lookups->at[search.count].is_done; search.count++) {
            struct releaser_lookup *lookup = &lookups->at[search.count];
            lookup->distance_ns = INT64_MAX;
            lookup->next = 0;
            lookup->is_idle = false;
        }
        if (!search.count)
            break;
        if (!selection_scan_whole(selection, 1 << EVENT_SAMPLE | WAIT_EVENTS, answer, &search, err))
            return false;
        for (size_t i = 0; i < search.count; i++)
            follow_releaser(selection, &first_threads, &lookups->at[i]);
    }
    return true;
}
