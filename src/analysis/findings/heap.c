// What the heap's peak and its churn say about the program.
#include "analysis/measures/heap.h"
#include "analysis/engine/source_lines.h"
#include "analysis/findings/findings.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"

#define MIB (INT64_C(1) << 20)
enum { MOST_LINES = 5 };

static double percent(int64_t part, int64_t whole)
{
    return whole > 0 ? 100.0 * (double)part / (double)whole : 0;
}

const char *findings_estimate(const struct selection *selection, struct estimate estimate)
{
    double error = percent(estimate_error(estimate, selection->result->memory_interval), estimate.bytes);
    const char *size = findings_size(selection, estimate.bytes);
    return error < 0.5 ? size : findings_say(selection, "%s ±%.0f%%", size, error);
}

const char *findings_describe_sampling(const struct selection *selection)
{
    int64_t interval = selection->result->memory_interval;
    return interval == HEAP_EXACT
               ? "Every allocation was recorded."
               : findings_say(selection, "Blocks under %s were sampled.", findings_size(selection, interval));
}

static int compare_peaks(const void *left, const void *right)
{
    const struct heap_site *a = left, *b = right;
    return COMPARE(b->sums.peak.bytes, a->sums.peak.bytes);
}

static int compare_touched(const void *left, const void *right)
{
    const struct heap_site *a = left, *b = right;
    return COMPARE(b->sums.touched.bytes, a->sums.touched.bytes);
}

// Of the peak that the summary is about.
static struct estimate peak_of(const struct selection *selection, const struct heap_sums *sums)
{
    return heap_peak_misleads(selection) ? sums->touched : sums->peak;
}

const char *findings_describe_end(const struct selection *selection)
{
    if (selection->to_ns < selection->result->elapsed_ns)
        return findings_say(selection, "after %s", findings_time(selection, selection->to_ns));
    if (selection->totals.heap.live.bytes < selection->totals.heap.left.bytes)
        return "at the ends of the processes that held most at one time";
    return selection->totals.processes > 1 ? "when each process ended" : "at the end";
}

static const char *command_by_line(const struct selection *selection, const char *metric)
{
    return findings_command(selection, "memory --group-by line", "--metric", metric);
}

static const char *command_about_peak(const struct selection *selection)
{
    return command_by_line(selection, heap_peak_misleads(selection) ? "touched" : NULL);
}

static void add_peak(const struct selection *selection, const struct heap_site *top, struct table *out)
{
    const struct totals *totals = &selection->totals;
    bool is_of_touched = heap_peak_misleads(selection);
    struct estimate peak = peak_of(selection, &totals->heap);
    int64_t whole_bytes = is_of_touched ? totals->whole_touched_bytes : totals->whole_peak_bytes;
    const char *size = findings_estimate(selection, peak), *heap = is_of_touched ? "touched heap" : "heap",
               *time = findings_time(selection, is_of_touched ? totals->touched_ns : totals->peak_ns);
    findings_add(out,
                 (struct finding){
                     .section = "peak",
                     .title = peak.bytes == whole_bytes
                                  ? findings_say(selection, "The %s peaked at %s, after %s", heap, size, time)
                                  : findings_say(selection, "This was %s of the %s's peak of %s, after %s",
                                                 size, heap, findings_size(selection, whole_bytes), time),
                     .detail = findings_say(selection, "%.0f%% of it is from %s. %s",
                                            percent(peak_of(selection, &top->sums).bytes, peak.bytes),
                                            findings_function(selection, &top->frame),
                                            findings_describe_sampling(selection)),
                     .next_command = command_about_peak(selection),
                     .note = findings_describe_sampling(selection),
                 });
}

static void add_untouched(const struct selection *selection, const heap_site_vec *sites, struct table *out)
{
    const struct heap_sums *all = &selection->totals.heap;
    if (!heap_peak_misleads(selection) || !heap_untouched_matters(all->peak.bytes, all->touched.bytes))
        return;
    const struct heap_site *top = sites->at;
    vec_each (site, sites)
        if (site->sums.peak.bytes - site->sums.touched.bytes > top->sums.peak.bytes - top->sums.touched.bytes)
            top = site;
    findings_add(out, (struct finding){
                          .section = "notes",
                          .code = "untouched",
                          .title = findings_say(
                              selection,
                              "With pages that were never touched, which take no memory, the heap reached %s",
                              findings_estimate(selection, all->peak)),
                          .detail = findings_say(selection, "%s of that is from %s.",
                                                 findings_size(selection, top->sums.peak.bytes),
                                                 findings_function(selection, &top->frame)),
                      });
}

static void add_line(const struct selection *selection, const struct heap_site *site, struct table *out)
{
    SCOPED(source_lines_fini) struct source_lines source = {0};
    source_lines_load(&source, selection->result, site->file);
    const char *text = source_line(&source, site->frame.line),
               *size = findings_estimate(selection, peak_of(selection, &site->sums));
    text = findings_say(selection, "%s", text + strspn(text, " \t"));
    findings_add(out, (struct finding){
                          .section = "peak_lines",
                          .title = findings_say(selection, "%s of the peak is from %s", size,
                                                findings_function(selection, &site->frame)),
                          .detail = *text ? findings_say(selection, "The line is: %s", text) : "",
                          .next_command = command_about_peak(selection),
                          .value = peak_of(selection, &site->sums).bytes,
                          .name = size,
                          .place = *site->frame.file
                                       ? findings_say(selection, "%s:%d %s", text_file_name(site->frame.file),
                                                      site->frame.line, site->frame.function)
                                       : site->frame.function,
                          .note = text,
                      });
}

// Many times the peak, and at a rate that costs time.
static void add_churn(const struct selection *selection, const heap_site_vec *sites, struct table *out)
{
    const struct totals *totals = &selection->totals;
    const struct heap_site *worst = sites->at;
    vec_each (site, sites)
        worst = site->sums.brief > worst->sums.brief ? site : worst;
    int64_t brief = totals->heap.brief;
    if (brief < 512 * MIB || brief / 20 < totals->whole_touched_bytes ||
        brief < part_of(256 * MIB, totals->cpu_ns, SECOND))
        return;
    findings_add(
        out, (struct finding){
                 .section = "diagnoses",
                 .code = "churn",
                 .title = findings_say(selection,
                                       "Heavy churn: %s was allocated and freed again within milliseconds",
                                       findings_size(selection, brief)),
                 .detail = findings_say(
                     selection,
                     "%.0f%% of it is from %s, in blocks of %s on average. Reuse them, or work in place.",
                     percent(worst->sums.brief, brief), findings_function(selection, &worst->frame),
                     findings_size(selection, worst->sums.allocated.bytes /
                                                  MAX(heap_sums_allocations(&worst->sums), 1))),
                 .next_command = command_by_line(selection, "allocated"),
             });
}

bool findings_add_heap(struct selection *selection, struct table *out, struct error *err)
{
    SCOPED(drop_vec) heap_site_vec sites = {0};
    heap_find_sites(selection, true, 1 << KEY_LINE, &sites);
    if (!sites.count)
        return true;
    vec_sort(&sites, heap_peak_misleads(selection) ? compare_touched : compare_peaks);
    if (!findings_add_killed(selection, out, err) || !findings_add_leaks(selection, out, err))
        return false;
    add_churn(selection, &sites, out);
    int64_t peak = peak_of(selection, &selection->totals.heap).bytes;
    if (peak > 0)
        add_peak(selection, sites.at, out);
    for (size_t i = 0;
         i < MIN(sites.count, MOST_LINES) && percent(peak_of(selection, &sites.at[i].sums).bytes, peak) >= 2;
         i++)
        add_line(selection, &sites.at[i], out);
    add_untouched(selection, &sites, out);
    if (selection->result->memory_interval == HEAP_EXACT)
        findings_add(out, (struct finding){.section = "notes",
                                           .title = "Recording every allocation takes CPU time",
                                           .detail = "It counts for the lines that allocate."});
    return true;
}
