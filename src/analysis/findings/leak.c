// Finds likely leaks for the summary: lines, or else functions, whose part of the heap grows evenly up to the
// end of their process.
//
// Each line and each function of the user's code that allocates is a candidate. The life of its process is
// cut into equal steps, and the candidate's growth is summed for each step.
#include "analysis/findings/findings.h"
#include "analysis/measures/heap.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define LEAST_BYTES (INT64_C(16) << 20)
#define SHORTEST_NS (500 * MILLISECOND)
// Memory that is freed at the very end, as the local variables of main() are, must have grown for longer.
#define SHORTEST_IF_FREED_NS (2 * SECOND)
enum { STEPS = 48, LAST_STEPS = 3, QUARTERS = 4, MOST_FINDINGS = 3 };
enum { IMPORTS = 0 }; // the candidate that takes what imports allocate, and is never reported

// Has no padding.
struct candidate_key {
    struct frame_label frame;
    process_id process;
    uint32_t is_function;
};

struct candidate {
    struct candidate_key key;
    uint32_t function;        // for a line, the index of its function's candidate; else 0
    int64_t growth[STEPS];    // in bytes
    int64_t bytes, length_ns; // the size and duration of its steady growth; 0 without any
    bool is_freed;            // most of it was freed again at the very end
};

struct search {
    struct selection *selection;
    struct interner keys;
    struct idmap by_stack;            // by process and stack: the index of the line's candidate, plus 1
    VEC(struct candidate) candidates; // by the id of their key
};

// Whether the stack is inside the import of a library. All that an import allocates goes to one line, and it
// can take most of a short run, so it would look like a leak.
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

static uint32_t find_candidate(struct search *search, struct candidate_key key)
{
    uint32_t id = intern(&search->keys, &key, sizeof key, NULL);
    vec_slot(&search->candidates, id)->key = key;
    return id;
}

static uint32_t candidate_of(void *context, const struct event *allocation)
{
    struct search *search = context;
    struct selection *selection = search->selection;
    process_id process = selection->result->threads.at[allocation->thread].process;
    stack_id stack = (stack_id)allocation->stack;
    uint64_t key = (uint64_t)process << 32 | stack;
    uint32_t known = idmap_get(&search->by_stack, key);
    if (known)
        return known - 1;
    uint32_t line = IMPORTS;
    if (!is_import(selection, stack)) {
        const struct result_frame *frame = selection_user_frame(selection, stack);
        struct candidate_key function_key = {frame_label(selection->result, frame, 0), process, true};
        struct candidate_key line_key = {frame_label(selection->result, frame, 1 << KEY_LINE), process,
                                         false};
        uint32_t function = find_candidate(search, function_key);
        line = find_candidate(search, line_key);
        vec_slot(&search->candidates, line)->function = function;
    }
    idmap_put(&search->by_stack, key, line + 1);
    return line;
}

// The part of a process's life that lies in the query's time span.
struct life {
    int64_t from_ns, length_ns;
};

static struct life life_of(const struct selection *selection, process_id process)
{
    const struct result_process *row = &selection->result->processes.at[process];
    int64_t from_ns = MAX(row->start_ns, selection->from_ns);
    return (struct life){from_ns, MAX(MIN(row->end_ns + 1, selection->to_ns) - from_ns, 1)};
}

// Adds one change in the heap's size. Its series is the index that candidate_of gave its allocation.
static void add_change(struct search *search, const struct level_change *change)
{
    struct candidate *line = vec_slot(&search->candidates, change->series);
    struct life life = life_of(search->selection, line->key.process);
    if (change->series == IMPORTS || change->time_ns < life.from_ns ||
        change->time_ns - life.from_ns >= life.length_ns)
        return;
    int64_t step = part_of(STEPS, change->time_ns - life.from_ns, life.length_ns);
    line->growth[step] += change->bytes;
    search->candidates.at[line->function].growth[step] += change->bytes;
}

// Whether the process's heap as a whole grew much less than the candidate between these steps. That happens
// when a cache's entries are replaced from another line than the one that filled it.
static bool only_takes_over(const struct search *search, const struct candidate *candidate, int first,
                            int end)
{
    int64_t own_growth = 0, process_growth = 0, final_growth = INT64_MIN;
    for (int step = first + 1; step < end; step++) {
        own_growth += candidate->growth[step];
        vec_each (other, &search->candidates)
            if (other->key.is_function && other->key.process == candidate->key.process)
                process_growth += other->growth[step];
        if (step >= end - 2)
            final_growth = MAX(final_growth, process_growth);
    }
    return final_growth < own_growth / 2;
}

// Whether each quarter of these steps has at least a third of its even share of the growth.
static bool grows_evenly(const struct candidate *candidate, int first, int end, int64_t bytes)
{
    int64_t quarters[QUARTERS] = {0};
    for (int step = first; step < end; step++)
        quarters[(step - first) * QUARTERS / (end - first)] += candidate->growth[step];
    for (int quarter = 0; quarter < QUARTERS; quarter++)
        if (quarters[quarter] < bytes / QUARTERS / 3)
            return false;
    return true;
}

// Sets the candidate's `bytes` if it grew evenly through a third of its process's life or more.
static void measure(const struct search *search, struct candidate *candidate)
{
    // The growth ends where the size is largest within the last few steps.
    int end = 0;
    int64_t bytes = 0, largest = 0;
    for (int step = 0; step < STEPS; step++) {
        bytes += candidate->growth[step];
        if (step >= STEPS - LAST_STEPS && bytes >= largest) {
            largest = bytes;
            end = step + 1;
        }
    }
    // It begins where the size reaches 2% of that.
    int first = 0;
    for (int64_t so_far = 0; first < end; first++) {
        so_far += candidate->growth[first];
        if (so_far >= largest / 50)
            break;
    }
    int64_t life_ns = life_of(search->selection, candidate->key.process).length_ns;
    int64_t length_ns = part_of(life_ns, end - first, STEPS);
    bool is_freed = bytes < largest / 2;
    bool is_long = end - first >= STEPS / 3 && length_ns >= (is_freed ? SHORTEST_IF_FREED_NS : SHORTEST_NS);
    if (largest < LEAST_BYTES || !is_long || !grows_evenly(candidate, first, end, largest) ||
        only_takes_over(search, candidate, first, end))
        return;
    candidate->bytes = largest;
    candidate->is_freed = is_freed;
    candidate->length_ns = length_ns;
}

static void add_finding(const struct selection *selection, const struct candidate *candidate,
                        struct table *out)
{
    int pid = (int)selection->result->processes.at[candidate->key.process].pid;
    const char *in_process =
        selection->totals.processes > 1 ? findings_say(selection, " in pid %d", pid) : "";
    const char *about = selection->result->memory_interval == HEAP_EXACT ? "" : "about ";
    int64_t bytes_per_second = part_of(candidate->bytes, SECOND, candidate->length_ns);
    const char *view = candidate->is_freed ? "stacks --metric peak" : "stacks --metric live";
    const char *filter = findings_say(selection, "function=%s", candidate->key.frame.function);

    struct finding finding = {.section = "diagnoses", .code = "leak"};
    finding.title = findings_say(selection, "Looks like a leak: %s grew steadily, by %s%s",
                                 findings_function(selection, &candidate->key.frame), about,
                                 findings_size(selection, candidate->bytes));
    finding.detail = findings_say(selection, "It gained %s a second through the last %s%s.",
                                  findings_size(selection, bytes_per_second),
                                  findings_time(selection, candidate->length_ns), in_process);
    finding.next_command = findings_command(selection, view, "--filter", filter);
    findings_add(out, finding);
}

// Takes the candidate that grew most, and drops the same line of other processes with it. Fails if none is
// left.
static bool take_largest(struct search *search, struct candidate *taken)
{
    *taken = (struct candidate){0};
    vec_each (candidate, &search->candidates)
        *taken = candidate->bytes > taken->bytes ? *candidate : *taken;
    vec_each (candidate, &search->candidates)
        if (memcmp(&candidate->key.frame, &taken->key.frame, sizeof taken->key.frame) == 0)
            candidate->bytes = 0;
    return taken->bytes > 0;
}

static void search_fini(struct search *search)
{
    interner_fini(&search->keys);
    idmap_fini(&search->by_stack);
    vec_fini(&search->candidates);
}

bool findings_add_leaks(struct selection *selection, struct table *out, struct error *err)
{
    SCOPED(search_fini) struct search search = {.selection = selection};
    SCOPED(levels_fini) struct levels levels = {0};
    if (selection->totals.whole_peak_bytes >= LEAST_BYTES &&
        !heap_read_levels(&levels, selection, candidate_of, &search, err))
        return false;
    vec_each (change, &levels.changes)
        add_change(&search, change);
    int64_t least = selection->totals.whole_touched_bytes / 20 / MAX(selection->totals.processes, 1);
    vec_each (candidate, &search.candidates) {
        measure(&search, candidate);
        candidate->bytes = candidate->bytes >= least ? candidate->bytes : 0;
    }
    // A function is reported in place of its lines, unless one of them has a third of its growth.
    vec_each (line, &search.candidates)
        if (line->bytes && line->function && line->bytes >= search.candidates.at[line->function].bytes / 3)
            search.candidates.at[line->function].bytes = 0;
    vec_each (line, &search.candidates)
        if (line->function && search.candidates.at[line->function].bytes)
            line->bytes = 0;
    struct candidate taken;
    for (int i = 0; i < MOST_FINDINGS && take_largest(&search, &taken); i++)
        add_finding(selection, &taken, out);
    return true;
}
