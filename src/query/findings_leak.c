// Names a line whose blocks pile up: at the end much of the heap is theirs, and they are of all ages.
#include "base/clock.h"
#include "query/findings.h"
#include "query/heap.h"

#define LEAST_BYTES (INT64_C(16) << 20)
#define SHORTEST_GROWTH_NS (500 * MILLISECOND)
enum { AGES = 48, PARTS = 4 };

// Has no padding.
struct suspect_key {
    struct frame_label line;
    int64_t process;
};

struct suspect {
    struct suspect_key key;
    struct estimate live;
    int64_t by_birth[AGES];
};

struct search {
    struct selection *selection;
    struct interner keys;
    struct idmap by_stack;
    VEC(struct suspect) suspects;
};

struct life {
    int64_t from_ns, length_ns;
};

static struct life life_of(const struct selection *selection, int64_t process)
{
    const struct profile_process *its = &selection->profile->processes.at[process];
    int64_t from_ns = MAX(its->start_ns, selection->from_ns);
    return (struct life){from_ns, MAX(MIN(its->end_ns, selection->to_ns) - from_ns, 1)};
}

static void add_blocks(void *context, const struct event *birth, const struct heap_sums *sums)
{
    struct search *search = context;
    struct selection *selection = search->selection;
    if (!sums->live.bytes)
        return;
    uint32_t process = selection->profile->threads.at[birth->thread].process;
    uint64_t place = (uint64_t)process << 32 | (uint64_t)birth->stack;
    uint32_t id = idmap_get(&search->by_stack, place);
    if (!id) {
        struct suspect_key key = {frame_label(selection->profile,
                                              selection_user_frame(selection, (uint32_t)birth->stack),
                                              1 << KEY_LINE),
                                  process};
        idmap_put(&search->by_stack, place, id = intern(&search->keys, &key, sizeof key, NULL));
        vec_slot(&search->suspects, id - 1)->key = key;
    }
    struct suspect *suspect = vec_slot(&search->suspects, id - 1);
    struct life life = life_of(selection, process);
    estimate_add(&suspect->live, sums->live);
    suspect->by_birth[part_of(AGES, MIN(MAX(birth->time_ns - life.from_ns, 0), life.length_ns - 1),
                              life.length_ns)] += sums->live.bytes;
}

// For how long it has grown, up to the end of its process; 0 unless that was steadily and for a third of its
// life. The survivors in a full cache are mostly young, and fail the first part.
static int64_t steady_for_ns(const struct selection *selection, const struct suspect *suspect)
{
    int first = 0;
    for (int64_t older = 0; first < AGES && (older += suspect->by_birth[first]) < suspect->live.bytes / 50;)
        first++;
    int64_t parts[PARTS] = {0},
            length_ns = part_of(life_of(selection, suspect->key.process).length_ns, AGES - first, AGES);
    for (int age = first; age < AGES; age++)
        parts[(age - first) * PARTS / (AGES - first)] += suspect->by_birth[age];
    for (int part = 0; part < PARTS; part++)
        if (parts[part] < suspect->live.bytes / PARTS / 3)
            return 0;
    return AGES - first >= AGES / 3 && length_ns >= SHORTEST_GROWTH_NS ? length_ns : 0;
}

struct growth {
    struct selection *selection;
    int64_t process, since_ns, bytes;
};

static void add_growth(void *context, const struct event *event)
{
    struct growth *growth = context;
    const struct heap_event *row = (const struct heap_event *)event;
    int64_t time_ns = event->time_ns + event->duration_ns + row->age_ns;
    if (growth->selection->profile->threads.at[event->thread].process == growth->process &&
        time_ns >= growth->since_ns && time_ns < growth->selection->to_ns)
        growth->bytes += event->value - row->freed;
}

static void search_fini(struct search *search)
{
    interner_fini(&search->keys);
    idmap_fini(&search->by_stack);
    vec_fini(&search->suspects);
}

bool findings_add_leak(struct selection *selection, struct table *out, struct error *err)
{
    SCOPED(search_fini) struct search search = {.selection = selection};
    int64_t least =
        MAX(LEAST_BYTES, selection->totals.heap.live.bytes / 10 / MAX(selection->totals.processes, 1));
    if (selection->totals.heap.live.bytes >= least && !heap_scan(selection, add_blocks, &search, err))
        return false;
    const struct suspect *worst = NULL;
    vec_each (suspect, &search.suspects)
        if (suspect->live.bytes >= least && steady_for_ns(selection, suspect) &&
            (!worst || suspect->live.bytes > worst->live.bytes))
            worst = suspect;
    if (!worst)
        return true;

    // A queue that keeps the latest blocks has them of all ages too, but the heap has stopped growing.
    struct life life = life_of(selection, worst->key.process);
    int64_t length_ns = steady_for_ns(selection, worst);
    struct growth growth = {selection, worst->key.process, life.from_ns + life.length_ns - length_ns / 2, 0};
    if (!profile_scan(selection->profile, EVENT_HEAP, 0, selection->to_ns, add_growth, &growth, err))
        return false;
    const char *pid =
        findings_say(selection, " in pid %d", (int)selection->profile->processes.at[worst->key.process].pid);
    if (growth.bytes >= worst->live.bytes / 6)
        findings_add(
            out, (struct finding){
                     .section = "diagnoses",
                     .code = "leak",
                     .title = findings_say(selection, "Looks like a leak: %s holds %s and is still growing",
                                           findings_function(selection, &worst->key.line),
                                           findings_estimate(selection, worst->live)),
                     .detail = findings_say(
                         selection, "It gained %s a second through the last %s%s.",
                         findings_size(selection, part_of(worst->live.bytes, SECOND, length_ns)),
                         findings_time(selection, length_ns), selection->totals.processes > 1 ? pid : ""),
                     .next_command =
                         findings_command(selection, "stacks --metric live", "--filter",
                                          findings_say(selection, "function=%s", worst->key.line.function)),
                 });
    return true;
}
