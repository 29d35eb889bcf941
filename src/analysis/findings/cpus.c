// Finds poor use of the CPUs: more threads than CPUs, a phase in which only one CPU works, and thread pools
// that spin. "Effective" CPU time is all but spinning and the overhead of thread pools. A finding is one row
// of the summary, and findings_matter says whether a time is a large enough part of the run to be worth one.
#include "analysis/engine/tally.h"
#include "analysis/findings/findings.h"
#include "analysis/measures/utilization.h"
#include "common/base/clock.h"
#include "common/base/text.h"

static double share(int64_t part, int64_t whole)
{
    return whole > 0 ? (double)part / (double)whole : 0;
}

const char *findings_describe_use(const struct selection *selection)
{
    const struct totals *totals = &selection->totals;
    int64_t cpus = MAX(selection->result->cpus, 1), wasted_ns = totals->spin_ns + totals->overhead_ns;
    int64_t recorded_ns = totals->to_ns - totals->from_ns - totals->paused_ns;
    double busy = share(totals->cpu_ns - wasted_ns, recorded_ns);
    const char *use = findings_say(selection, "Effective CPU use: %.2f of %d CPU%s (%.0f%%)", busy, (int)cpus,
                                   text_plural(cpus), 100 * busy / (double)cpus);
    if (share(wasted_ns, totals->cpu_ns) < 0.005)
        return use;
    return findings_say(selection, "%s, not counting %s of spin and overhead", use,
                        findings_time(selection, wasted_ns));
}

static void add_oversubscribed(const struct selection *selection, const struct utilization *use,
                               struct table *out)
{
    struct utilization_bin sum = {0};
    for (const struct utilization_bin *bin = use->at; bin < use->at + use->bins.count; bin++) {
        if (utilization_is_oversubscribed(use, bin)) {
            sum.recorded_ns += bin->recorded_ns;
            sum.cpu_ns += bin->cpu_ns;
            sum.runnable_ns += bin->runnable_ns;
        }
    }
    if (!findings_matter(selection, sum.recorded_ns, 4) || !findings_matter(selection, sum.runnable_ns, 4))
        return;
    double ready_threads = utilization_in_cpus(&sum, sum.cpu_ns + sum.runnable_ns);
    struct finding finding = {.section = "diagnoses", .code = "oversubscribed"};
    finding.title = findings_say(
        selection, "Oversubscribed: for %s, %.1f threads were ready to run on %d CPU%s",
        findings_time(selection, sum.recorded_ns), ready_threads, (int)use->cpus, text_plural(use->cpus));
    finding.detail =
        findings_say(selection, "They queued for %s in all. Use fewer workers, or fewer threads in each.",
                     findings_time(selection, sum.runnable_ns));
    finding.next_command = findings_command(selection, "threads", "--sort", "runnable_s");
    findings_add(out, finding);
}

struct phase {
    int64_t from_ns, to_ns;
    int64_t score_ns; // the time in which one CPU worked, less a penalty for the rest
};

// The mean number of threads that did effective work in the bin. Threads that were waiting for a CPU count as
// working, so that other programs on the machine change nothing.
static double count_working(const struct utilization_bin *bin)
{
    int64_t queued_ns = bin->runnable_ns;
    if (bin->cpu_ns)
        queued_ns = part_of(bin->runnable_ns, bin->effective_ns, bin->cpu_ns);
    return utilization_in_cpus(bin, bin->effective_ns + queued_ns);
}

// Finds the period with the most time in which just one CPU worked. It may have short breaks. Also adds to
// `parallel_ns` the time in which several CPUs worked.
static struct phase find_serial_phase(const struct utilization *use, int64_t *parallel_ns)
{
    enum { COST_OF_A_BREAK = 3 };
    struct phase best = {0}, now = {0};
    for (size_t i = 0; i < use->bins.count; i++) {
        double working = count_working(&use->at[i]);
        *parallel_ns += working >= 1.5 ? use->at[i].recorded_ns : 0;
        if (now.score_ns <= 0)
            now = (struct phase){.from_ns = bins_start_ns(&use->bins, i)};
        bool is_serial = working > 0.5 && working < 1.5;
        now.score_ns += (is_serial ? 1 : -COST_OF_A_BREAK) * use->at[i].recorded_ns;
        now.to_ns = bins_end_ns(&use->bins, i);
        best = now.score_ns > best.score_ns ? now : best;
    }
    return best;
}

// The CPU time of each function during a serial phase. A sample counts for its stack's `work` frame, which is
// the innermost of the user's own code if there is any.
struct phase_work {
    struct selection *selection;
    struct phase phase;
    struct tally functions;
};

static void add_sample(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct phase_work *work = context;
    if (event->time_ns < work->phase.from_ns || event->time_ns > work->phase.to_ns ||
        !selection_is_effective(work->selection, event))
        return;
    struct stack_facts facts = selection_stack_facts(work->selection, event->stack);
    const struct result *result = work->selection->result;
    const struct result_frame *frame =
        facts.caller.function && !facts.has_user_code ? &facts.caller : &facts.work;
    bool is_top_level = strcmp(frame_function(result, frame)->name, "<module>") == 0;
    struct tally_key key = {.label = frame_label(result, frame, is_top_level ? 1 << KEY_LINE : 0)};
    tally_find(&work->functions, &key)->self += event->value;
}

static void describe_serial_phase(const struct phase_work *work, int64_t cpus, int64_t parallel_ns,
                                  struct table *out)
{
    const struct selection *selection = work->selection;
    const struct tally_entry *hottest = findings_largest_entry(&work->functions);
    if (!hottest)
        return;
    int64_t all_ns = 0;
    vec_each (entry, &work->functions.entries)
        all_ns += entry->self;
    double from = (double)work->phase.from_ns / 1e9, to = (double)work->phase.to_ns / 1e9;
    const struct query phase_query = {.time_span = findings_say(selection, "%.2f:%.2f", from, to)};
    const struct selection phase_selection = {.result = selection->result, .query = &phase_query};

    struct finding finding = {.section = "diagnoses", .code = "serial_phase"};
    finding.title = findings_say(selection, "Serial phase: from %.2f s to %.2f s only one of %d CPUs worked",
                                 from, to, (int)cpus);
    finding.detail =
        findings_say(selection, "%.0f%% of it was in %s. Threads ran in parallel for %s of the run.",
                     100 * share(hottest->self, all_ns), findings_function(selection, &hottest->key.label),
                     findings_time(selection, parallel_ns));
    finding.next_command = findings_command(&phase_selection, "top-down", NULL, NULL);
    findings_add(out, finding);
}

static bool add_serial_phase(struct selection *selection, const struct utilization *use, struct table *out,
                             struct error *err)
{
    int64_t parallel_ns = 0;
    struct phase_work work = {.selection = selection, .phase = find_serial_phase(use, &parallel_ns)};
    if (use->cpus < 2 || !findings_matter(selection, parallel_ns, 10) ||
        !findings_matter(selection, work.phase.score_ns, 4))
        return true;
    bool scanned = selection_scan(selection, 1 << EVENT_SAMPLE, add_sample, &work, err);
    describe_serial_phase(&work, use->cpus, parallel_ns, out);
    tally_fini(&work.functions);
    return scanned;
}

static void add_spinning(const struct selection *selection, struct table *out)
{
    const struct totals *totals = &selection->totals;
    int64_t wasted_ns = totals->spin_ns - totals->mpi_wait_ns + totals->overhead_ns;
    if (wasted_ns < totals->cpu_ns / 5 || !findings_matter(selection, wasted_ns, 4))
        return;
    struct finding finding = {.section = "diagnoses", .code = "spinning"};
    finding.title = findings_say(selection, "Thread pools spin: %.0f%% of the CPU time did no work",
                                 100 * share(wasted_ns, totals->cpu_ns));
    finding.detail = "Their tasks are small, uneven or far apart. Try larger ones, or fewer threads.";
    finding.next_command = findings_command(selection, "hotspots --frames user --group-by line", "--filter",
                                            "function=" MARKER_SPIN);
    findings_add(out, finding);
}

bool findings_add_cpu_use(struct selection *selection, struct table *out, struct error *err)
{
    add_spinning(selection, out);
    // The threads that a --filter keeps say nothing about the use of all CPUs.
    if (selection->query->filters.count)
        return true;
    SCOPED(utilization_fini) struct utilization use = {0};
    if (!utilization_of_selected(selection, &use, err))
        return false;
    add_oversubscribed(selection, &use, out);
    // If the GIL has been found to be the bottleneck, that already explains why only one CPU worked.
    for (size_t row = 0; row < out->rows.count; row++)
        if (strcmp(table_text(out, row, "code"), "gil_bound") == 0)
            return true;
    return add_serial_phase(selection, &use, out, err);
}
