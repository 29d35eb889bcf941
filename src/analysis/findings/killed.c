// Says what a process held when SIGKILL ended it, which is how the kernel ends one for lack of memory.
//
// Such a process is often filling a block, so it may have touched more than the last reading found.
#include <signal.h>

#include "analysis/engine/tally.h"
#include "analysis/findings/findings.h"
#include "analysis/measures/heap.h"
#include "common/base/alloc.h"

#define LEAST_BYTES (INT64_C(16) << 20)

struct holding {
    process_id process;
    stack_id stack;
    int64_t live_bytes, touched_bytes;
};

struct inquest {
    struct selection *selection;
    bool *was_killed;      // by process
    struct estimate *live; // the same
    int64_t *untouched;    // the same
    int64_t kills;
    struct idmap places;
    VEC(struct holding) holdings;
};

// Of the programs that had this pid where the witness ran, the last that began by then.
static void note_death(struct inquest *inquest, const struct result_process *witness, int64_t pid,
                       int64_t time_ns)
{
    const struct result *result = inquest->selection->result;
    for (size_t id = result->processes.count; id-- > 1;) {
        const struct result_process *process = &result->processes.at[id];
        if (process->pid == pid && process->host == witness->host &&
            process->pid_space == witness->pid_space && process->start_ns <= time_ns) {
            inquest->kills += inquest->was_killed[id] = process->end_ns <= inquest->selection->to_ns;
            return;
        }
    }
}

static void note_kill(void *context, const struct event *kill)
{
    struct inquest *inquest = context;
    const struct result *result = inquest->selection->result;
    note_death(inquest, &result->processes.at[result->threads.at[kill->thread].process], kill->value,
               kill->time_ns);
}

static void add_blocks(void *context, const struct event *birth, const struct heap_sums *sums)
{
    struct inquest *inquest = context;
    process_id process = inquest->selection->result->threads.at[birth->thread].process;
    if (!inquest->was_killed[process] || (!sums->left.bytes && !sums->left_untouched))
        return;
    uint64_t key = (uint64_t)process << 32 | (uint64_t)birth->stack;
    if (!idmap_get(&inquest->places, key)) {
        vec_push(&inquest->holdings, {process, (stack_id)birth->stack, 0, 0});
        idmap_put(&inquest->places, key, (uint32_t)inquest->holdings.count);
    }
    struct holding *holding = vec_slot(&inquest->holdings, idmap_get(&inquest->places, key) - 1);
    holding->live_bytes += sums->left.bytes;
    holding->touched_bytes += sums->left.bytes - sums->left_untouched;
    inquest->untouched[process] += sums->left_untouched;
    estimate_add(&inquest->live[process], sums->left);
}

static int64_t touched_by(const struct inquest *inquest, process_id process)
{
    return inquest->live[process].bytes - inquest->untouched[process];
}

static void add_finding(const struct inquest *inquest, process_id process, struct table *out)
{
    struct selection *selection = inquest->selection;
    const struct result *result = selection->result;
    // Untouched pages are no reason to be killed, so they are left out unless little else is known.
    int64_t touched = touched_by(inquest, process);
    bool goes_by_touched = touched >= LEAST_BYTES;
    int64_t whole = goes_by_touched ? touched : inquest->live[process].bytes;
    SCOPED(tally_fini) struct tally lines = {0};
    vec_each (holding, &inquest->holdings)
        if (holding->process == process)
            tally_find(&lines,
                       &(struct tally_key){
                           .label = frame_label(result, selection_user_frame(selection, holding->stack),
                                                1 << KEY_LINE)})
                ->self += goes_by_touched ? holding->touched_bytes : holding->live_bytes;
    const struct tally_entry *worst = NULL;
    vec_each (line, &lines.entries)
        worst = !worst || line->self > worst->self ? line : worst;
    if (!worst)
        return;
    int pid = (int)result->processes.at[process].pid;
    const char *part =
        heap_untouched_matters(inquest->live[process].bytes, touched)
            ? findings_say(selection, ", of which at least %s was touched", findings_size(selection, touched))
            : "";
    bool is_first =
        result->processes.at[process].unique_pid == result->processes.at[result->main_process].unique_pid;
    findings_add(out,
                 (struct finding){
                     .section = "diagnoses",
                     .code = "killed",
                     .title = findings_say(selection, "%s%s with %s live%s",
                                           is_first ? "Killed"
                                                    : findings_say(selection, "The child %d was killed", pid),
                                           is_first && result->oom_killed ? " for lack of memory," : "",
                                           findings_estimate(selection, inquest->live[process]), part),
                     .detail = findings_say(selection, "%.0f%% of it is from %s.",
                                            100.0 * (double)worst->self / (double)whole,
                                            findings_function(selection, &worst->key.label)),
                     .next_command = findings_command(
                         selection, "memory --group-by line --metric live", "--filter",
                         selection->totals.processes > 1 ? findings_say(selection, "pid=%d", pid) : NULL),
                 });
}

static void inquest_fini(struct inquest *inquest)
{
    free(inquest->was_killed);
    free(inquest->live);
    free(inquest->untouched);
    idmap_fini(&inquest->places);
    vec_fini(&inquest->holdings);
}

bool findings_add_killed(struct selection *selection, struct table *out, struct error *err)
{
    struct result *result = selection->result;
    size_t count = result->processes.count;
    SCOPED(inquest_fini)
    struct inquest inquest = {.selection = selection,
                              .was_killed = alloc_zeroed(count, sizeof(bool)),
                              .live = alloc_zeroed(count, sizeof(struct estimate)),
                              .untouched = alloc_zeroed(count, sizeof(int64_t))};
    if (selection->born_from_ns || count < 2) // older blocks would be missing
        return true;
    if (result->signal == SIGKILL)
        note_death(&inquest, &result->processes.at[result->main_process],
                   result->processes.at[result->main_process].pid, result->elapsed_ns);
    if (!result_scan(result, EVENT_CHILD_KILLED, 0, INT64_MAX, note_kill, &inquest, err) ||
        (inquest.kills && !heap_scan(selection, add_blocks, &inquest, err)))
        return false;
    process_id largest = 0;
    for (process_id process = 1; process < count; process++)
        if (inquest.live[process].bytes >= LEAST_BYTES &&
            (!largest || touched_by(&inquest, process) > touched_by(&inquest, largest)))
            largest = process;
    if (largest)
        add_finding(&inquest, largest, out);
    return true;
}
