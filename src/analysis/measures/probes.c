#include "analysis/measures/probes.h"

#include "common/base/numbers.h"

enum { MOST_HOPS = 5, REACH_IN_SAMPLES = 4 };

struct search {
    struct selection *selection;
    struct probe *probes; // those that are not done, by thread and time
    size_t count;
};

static int compare_probes(const void *left, const void *right)
{
    const struct probe *a = left, *b = right;
    if (a->is_done != b->is_done)
        return a->is_done ? 1 : -1;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->time_ns, b->time_ns);
}

static size_t count_until(const struct search *search, const struct probe *end)
{
    size_t low = 0;
    for (size_t high = search->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_probes(&search->probes[middle], end) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// A wait answers the probes within it; a sample those that it is the next after.
static void answer(void *context, const struct event *event, enum event_kind kind)
{
    struct search *search = context;
    const struct wait_event *wait = kind == EVENT_WAIT ? (const struct wait_event *)event : NULL;
    int64_t end_ns = event->time_ns + event->duration_ns,
            start_ns = event->duration_ns || wait ? event->time_ns : end_ns - REACH_IN_SAMPLES * event->value;
    for (size_t i =
             count_until(search, &(struct probe){.time_ns = end_ns, .thread = (uint32_t)event->thread});
         i-- > 0;) {
        struct probe *probe = &search->probes[i];
        if (probe->thread != event->thread || probe->time_ns < start_ns)
            break;
        int64_t distance_ns = wait ? -1 : end_ns - probe->time_ns;
        if (distance_ns >= probe->distance_ns)
            continue;
        struct purpose purpose = selection_purpose(search->selection, event->stack);
        probe->distance_ns = distance_ns;
        probe->stack = (uint32_t)event->stack;
        probe->is_idle = wait && purpose_is_idle(search->selection->result, &purpose, wait);
        probe->next = wait && wait->kind != WAIT_GIL ? (uint32_t)wait->releaser : 0;
    }
}

// Failing a releaser, another process's work is its first thread's.
static void go_on(struct selection *selection, const id_vec *first_threads, struct probe *probe)
{
    const struct result_thread *threads = selection->result->threads.at;
    uint32_t process = threads[probe->thread].process, next = probe->next;
    if (!next && process != threads[probe->waiter].process && process < first_threads->count)
        next = first_threads->at[process];
    probe->is_done = !next || next == probe->thread || next == probe->waiter ||
                     selection_purpose(selection, probe->stack).has_work;
    if (!probe->is_done)
        probe->thread = next;
    if (!probe->is_done || probe->is_idle)
        probe->stack = 0;
}

bool probes_resolve(struct selection *selection, probe_vec *probes, struct error *err)
{
    const struct result *result = selection->result;
    SCOPED(drop_vec) id_vec first_threads = {0}; // by process
    for (uint32_t thread = 1; thread < result->threads.count; thread++)
        if (result_is_first_thread(result, thread))
            *vec_slot(&first_threads, result->threads.at[thread].process) = thread;
    for (int hop = 0; hop < MOST_HOPS; hop++) {
        vec_sort(probes, compare_probes);
        struct search search = {selection, probes->at, 0};
        for (; search.count < probes->count && !probes->at[search.count].is_done; search.count++) {
            struct probe *probe = &probes->at[search.count];
            probe->distance_ns = INT64_MAX;
            probe->next = 0;
            probe->is_idle = false;
        }
        if (!search.count)
            break;
        if (!selection_scan_whole(selection, 1 << EVENT_SAMPLE | WAIT_EVENTS, answer, &search, err))
            return false;
        for (size_t i = 0; i < search.count; i++)
            go_on(selection, &first_threads, &probes->at[i]);
    }
    return true;
}
