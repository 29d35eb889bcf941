// Names the lines, or else the functions, whose part of the heap grows evenly up to the end of their process.
#include "analysis/findings/findings.h"
#include "analysis/measures/heap.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define LEAST_BYTES (INT64_C(16) << 20)
#define SHORTEST_NS (500 * MILLISECOND)
#define SHORTEST_IF_FREED_NS (2 * SECOND) // as the local variables of main() are, at the very end
enum { STEPS = 48, LAST_STEPS = 3, PARTS = 4, MOST_FINDINGS = 3, IMPORTS = 0 };

// Has no padding.
struct suspect_key {
    struct frame_label frame;
    process_id process;
    uint32_t is_function;
};

struct suspect {
    struct suspect_key key;
    uint32_t function; // the suspect that a line is part of
    int64_t growth[STEPS];
    int64_t bytes, length_ns; // of its steady growth; 0 without any
    bool is_freed;
};

struct search {
    struct selection *selection;
    struct interner keys;
    struct idmap by_stack;
    VEC(struct suspect) suspects; // by the id of their key
};

// All that a library's import allocates goes to one line, and can take most of a short run.
static bool is_import(struct selection *selection, stack_id stack)
{
    bool imports = false;
    frames_expand(&selection->expander, stack, FRAMES_PYTHON, &selection->frames);
    vec_each (frame, &selection->frames) {
        const struct result_function *function = frame_function(selection->result, frame);
        imports = function->origin != ORIGIN_USER &&
                  (imports || text_starts_with(function->module, "importlib._bootstrap"));
    }
    return imports;
}

static uint32_t find_suspect(struct search *search, struct suspect_key key)
{
    uint32_t id = intern(&search->keys, &key, sizeof key, NULL);
    vec_slot(&search->suspects, id)->key = key;
    return id;
}

static uint32_t suspect_of(void *context, const struct event *birth)
{
    struct search *search = context;
    struct selection *selection = search->selection;
    uint32_t process = selection->result->threads.at[birth->thread].process, stack = (stack_id)birth->stack,
             place = idmap_get(&search->by_stack, (uint64_t)process << 32 | stack), line = IMPORTS;
    if (place)
        return place - 1;
    if (!is_import(selection, stack)) {
        const struct result_frame *frame = selection_user_frame(selection, stack);
        uint32_t function = find_suspect(
            search, (struct suspect_key){frame_label(selection->result, frame, 0), process, true});
        line = find_suspect(search, (struct suspect_key){frame_label(selection->result, frame, 1 << KEY_LINE),
                                                         process, false});
        vec_slot(&search->suspects, line)->function = function;
    }
    idmap_put(&search->by_stack, (uint64_t)process << 32 | stack, line + 1);
    return line;
}

struct life {
    int64_t from_ns, length_ns;
};

static struct life life_of(const struct selection *selection, process_id process)
{
    const struct result_process *its = &selection->result->processes.at[process];
    int64_t from_ns = MAX(its->start_ns, selection->from_ns);
    return (struct life){from_ns, MAX(MIN(its->end_ns + 1, selection->to_ns) - from_ns, 1)};
}

static void add_change(struct search *search, const struct level_change *change)
{
    struct suspect *line = vec_slot(&search->suspects, change->series);
    struct life life = life_of(search->selection, line->key.process);
    if (change->series == IMPORTS || change->time_ns < life.from_ns ||
        change->time_ns - life.from_ns >= life.length_ns)
        return;
    int64_t step = part_of(STEPS, change->time_ns - life.from_ns, life.length_ns);
    line->growth[step] += change->bytes;
    search->suspects.at[line->function].growth[step] += change->bytes;
}

// As when a cache's entries are replaced from another line than the one that filled it.
static bool only_takes_over(const struct search *search, const struct suspect *suspect, int first, int end)
{
    int64_t own = 0, all = 0, most = INT64_MIN;
    for (int step = first + 1; step < end; step++) {
        own += suspect->growth[step];
        vec_each (other, &search->suspects)
            all += other->key.is_function && other->key.process == suspect->key.process ? other->growth[step]
                                                                                        : 0;
        most = step >= end - 2 ? MAX(most, all) : most;
    }
    return most < own / 2;
}

// It must have grown in each quarter of a stretch that is a third of its process's life or more.
static void measure(const struct search *search, struct suspect *suspect)
{
    const struct selection *selection = search->selection;
    int end = 0, first = 0;
    int64_t bytes = 0, most = 0, parts[PARTS] = {0};
    for (int step = 0; step < STEPS; step++) {
        bytes += suspect->growth[step];
        if (step >= STEPS - LAST_STEPS && bytes >= most) {
            most = bytes;
            end = step + 1;
        }
    }
    for (int64_t so_far = 0; first < end && (so_far += suspect->growth[first]) < most / 50;)
        first++;
    int64_t length_ns = part_of(life_of(selection, suspect->key.process).length_ns, end - first, STEPS);
    bool is_freed = bytes < most / 2;
    if (most < LEAST_BYTES || end - first < STEPS / 3 ||
        length_ns < (is_freed ? SHORTEST_IF_FREED_NS : SHORTEST_NS))
        return;
    for (int step = first; step < end; step++)
        parts[(step - first) * PARTS / (end - first)] += suspect->growth[step];
    for (int part = 0; part < PARTS; part++)
        if (parts[part] < most / PARTS / 3)
            return;
    if (only_takes_over(search, suspect, first, end))
        return;
    suspect->bytes = most;
    suspect->is_freed = is_freed;
    suspect->length_ns = length_ns;
}

static void add_finding(const struct selection *selection, const struct suspect *suspect, struct table *out)
{
    const char *pid =
        findings_say(selection, " in pid %d", (int)selection->result->processes.at[suspect->key.process].pid);
    findings_add(
        out,
        (struct finding){
            .section = "diagnoses",
            .code = "leak",
            .title = findings_say(selection, "Looks like a leak: %s grew steadily, by %s%s",
                                  findings_function(selection, &suspect->key.frame),
                                  selection->result->memory_interval == HEAP_EXACT ? "" : "about ",
                                  findings_size(selection, suspect->bytes)),
            .detail = findings_say(
                selection, "It gained %s a second through the last %s%s.",
                findings_size(selection, part_of(suspect->bytes, SECOND, suspect->length_ns)),
                findings_time(selection, suspect->length_ns), selection->totals.processes > 1 ? pid : ""),
            .next_command = findings_command(
                selection, suspect->is_freed ? "stacks --metric peak" : "stacks --metric live", "--filter",
                findings_say(selection, "function=%s", suspect->key.frame.function)),
        });
}

// Fails if none is left. The same place in other processes is no news.
static bool take_largest(struct search *search, struct suspect *taken)
{
    *taken = (struct suspect){0};
    vec_each (suspect, &search->suspects)
        *taken = suspect->bytes > taken->bytes ? *suspect : *taken;
    vec_each (suspect, &search->suspects)
        if (memcmp(&suspect->key.frame, &taken->key.frame, sizeof taken->key.frame) == 0)
            suspect->bytes = 0;
    return taken->bytes > 0;
}

static void search_fini(struct search *search)
{
    interner_fini(&search->keys);
    idmap_fini(&search->by_stack);
    vec_fini(&search->suspects);
}

bool findings_add_leaks(struct selection *selection, struct table *out, struct error *err)
{
    SCOPED(search_fini) struct search search = {.selection = selection};
    SCOPED(levels_fini) struct levels levels = {0};
    if (selection->totals.whole_peak_bytes >= LEAST_BYTES &&
        !heap_read_levels(&levels, selection, suspect_of, &search, err))
        return false;
    vec_each (change, &levels.changes)
        add_change(&search, change);
    int64_t least = selection->totals.whole_touched_bytes / 20 / MAX(selection->totals.processes, 1);
    vec_each (suspect, &search.suspects) {
        measure(&search, suspect);
        suspect->bytes = suspect->bytes >= least ? suspect->bytes : 0;
    }
    // A function stands in for its lines unless one of them is a third of it.
    vec_each (line, &search.suspects)
        if (line->bytes && line->function && line->bytes >= search.suspects.at[line->function].bytes / 3)
            search.suspects.at[line->function].bytes = 0;
    vec_each (line, &search.suspects)
        if (line->function && search.suspects.at[line->function].bytes)
            line->bytes = 0;
    struct suspect taken;
    for (int i = 0; i < MOST_FINDINGS && take_largest(&search, &taken); i++)
        add_finding(selection, &taken, out);
    return true;
}
