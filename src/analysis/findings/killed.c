// Says what a process held when SIGKILL ended it, which is how the kernel ends one for lack of memory.
//
// Bytes are "touched" once they have been written to; only those take memory. A process that is killed is
// often filling a block, so it may have touched more than plait's last periodic check of its pages found. The
// answer is a finding, which is one row of the summary.
#include <signal.h>

#include "analysis/engine/tally.h"
#include "analysis/findings/findings.h"
#include "analysis/measures/heap.h"
#include "common/base/alloc.h"

#define LEAST_BYTES (INT64_C(16) << 20)

// What one stack of a killed process had allocated and not freed.
struct holding {
    process_id process;
    stack_id stack;
    int64_t live_bytes, touched_bytes;
};

struct search {
    struct selection *selection;
    // These three are indexed by process.
    bool *was_killed;
    struct estimate *live; // bytes, with the error that comes of sampling allocations
    int64_t *untouched;
    int64_t kills;
    struct idmap positions; // by process and stack: the position in `holdings`, from 1
    VEC(struct holding) holdings;
};

// Marks the process with this pid as killed. `observer` is the process that saw it end. Pids are reused, and
// differ between hosts and containers, so it takes the last one that began by that time, on the host and in
// the pid namespace of the `observer`.
static void note_death(struct search *search, const struct result_process *observer, int64_t pid,
                       int64_t time_ns)
{
    const struct result *result = search->selection->result;
    for (size_t id = result->processes.count; id-- > 1;) {
        const struct result_process *process = &result->processes.at[id];
        if (process->pid == pid && process->host == observer->host &&
            process->pid_space == observer->pid_space && process->start_ns <= time_ns) {
            search->was_killed[id] = process->end_ns <= search->selection->to_ns;
            search->kills += search->was_killed[id];
            return;
        }
    }
}

static void note_kill(void *context, const struct event *kill)
{
    struct search *search = context;
    const struct result *result = search->selection->result;
    const struct result_process *parent = &result->processes.at[result->threads.at[kill->thread].process];
    note_death(search, parent, kill->value, kill->time_ns);
}

static void add_blocks(void *context, const struct event *allocation, const struct heap_sums *sums)
{
    struct search *search = context;
    process_id process = search->selection->result->threads.at[allocation->thread].process;
    if (!search->was_killed[process] || (!sums->unfreed.bytes && !sums->unfreed_untouched))
        return;
    uint64_t key = (uint64_t)process << 32 | (uint64_t)allocation->stack;
    if (!idmap_get(&search->positions, key)) {
        vec_push(&search->holdings, {process, (stack_id)allocation->stack, 0, 0});
        idmap_put(&search->positions, key, (uint32_t)search->holdings.count);
    }
    struct holding *holding = vec_slot(&search->holdings, idmap_get(&search->positions, key) - 1);
    holding->live_bytes += sums->unfreed.bytes;
    holding->touched_bytes += sums->unfreed.bytes - sums->unfreed_untouched;
    search->untouched[process] += sums->unfreed_untouched;
    estimate_add(&search->live[process], sums->unfreed);
}

static int64_t touched_by(const struct search *search, process_id process)
{
    return search->live[process].bytes - search->untouched[process];
}

static void add_finding(const struct search *search, process_id process, struct table *out)
{
    struct selection *selection = search->selection;
    const struct result *result = selection->result;
    // Untouched pages are no reason to be killed, so they are left out unless little else is known.
    int64_t touched = touched_by(search, process);
    bool goes_by_touched = touched >= LEAST_BYTES;
    int64_t whole = goes_by_touched ? touched : search->live[process].bytes;
    SCOPED(tally_fini) struct tally lines = {0};
    vec_each (holding, &search->holdings) {
        if (holding->process != process)
            continue;
        const struct result_frame *frame = selection_user_frame(selection, holding->stack);
        struct tally_key key = {.label = frame_label(result, frame, 1 << KEY_LINE)};
        tally_find(&lines, &key)->self += goes_by_touched ? holding->touched_bytes : holding->live_bytes;
    }
    const struct tally_entry *worst = findings_largest_entry(&lines);
    if (!worst)
        return;
    int pid = (int)result->processes.at[process].pid;
    const char *touched_part = "";
    if (heap_untouched_matters(search->live[process].bytes, touched))
        touched_part =
            findings_say(selection, ", of which at least %s was touched", findings_size(selection, touched));
    // `unique_pid` keeps apart equal pids of different hosts or containers.
    bool is_main =
        result->processes.at[process].unique_pid == result->processes.at[result->main_process].unique_pid;
    const char *who = is_main ? "Killed" : findings_say(selection, "The child %d was killed", pid);
    const char *why = is_main && result->oom_killed ? " for lack of memory," : "";
    const char *filter = selection->totals.processes > 1 ? findings_say(selection, "pid=%d", pid) : NULL;

    struct finding finding = {.section = "diagnoses", .code = "killed"};
    finding.title = findings_say(selection, "%s%s with %s live%s", who, why,
                                 findings_estimate(selection, search->live[process]), touched_part);
    finding.detail =
        findings_say(selection, "%.0f%% of it is from %s.", 100.0 * (double)worst->self / (double)whole,
                     findings_function(selection, &worst->key.label));
    finding.next_command =
        findings_command(selection, "memory --group-by line --metric live", "--filter", filter);
    findings_add(out, finding);
}

static void search_fini(struct search *search)
{
    free(search->was_killed);
    free(search->live);
    free(search->untouched);
    idmap_fini(&search->positions);
    vec_fini(&search->holdings);
}

bool findings_add_killed(struct selection *selection, struct table *out, struct error *err)
{
    struct result *result = selection->result;
    size_t count = result->processes.count;
    SCOPED(search_fini)
    struct search search = {.selection = selection,
                            .was_killed = alloc_zeroed(count, sizeof(bool)),
                            .live = alloc_zeroed(count, sizeof(struct estimate)),
                            .untouched = alloc_zeroed(count, sizeof(int64_t))};
    // A query that begins after the start would miss the older blocks.
    if (selection->allocated_from_ns || count < 2)
        return true;
    const struct result_process *main_process = &result->processes.at[result->main_process];
    if (result->signal == SIGKILL)
        note_death(&search, main_process, main_process->pid, result->elapsed_ns);
    if (!result_scan(result, EVENT_CHILD_KILLED, 0, INT64_MAX, note_kill, &search, err))
        return false;
    if (search.kills && !heap_scan(selection, add_blocks, &search, err))
        return false;
    process_id largest = 0;
    for (process_id process = 1; process < count; process++)
        if (search.live[process].bytes >= LEAST_BYTES &&
            (!largest || touched_by(&search, process) > touched_by(&search, largest)))
            largest = process;
    if (largest)
        add_finding(&search, largest, out);
    return true;
}
