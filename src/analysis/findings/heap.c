// Reports the heap's peak and the lines that hold it, and churn: memory that is allocated and soon freed
// again.
//
// Pages that were allocated but never written to are "untouched", and take no memory. If they are a large
// part of the peak, the findings are about the peak of the touched memory instead.
//
// Findings are the rows of the summary. A site has the sums of one line of the user's code, over the blocks
// that the user's filters keep. An estimate is a size with its sampling error.
#include "analysis/measures/heap.h"
#include "analysis/engine/source_lines.h"
#include "analysis/findings/findings.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"

#define MIB (INT64_C(1) << 20)
enum { MOST_LINES = 5, LEAST_PERCENT_OF_A_LINE = 2 };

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

// The part that these blocks have in the peak which the summary reports.
static struct estimate peak_of(const struct selection *selection, const struct heap_sums *sums)
{
    return heap_peak_misleads(selection) ? sums->touched : sums->peak;
}

const char *findings_describe_end(const struct selection *selection)
{
    if (selection->to_ns < selection->result->elapsed_ns)
        return findings_say(selection, "after %s", findings_time(selection, selection->to_ns));
    if (selection->totals.heap.live.bytes < selection->totals.heap.unfreed.bytes)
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
    const char *size = findings_estimate(selection, peak);
    const char *heap = is_of_touched ? "touched heap" : "heap";
    const char *time = findings_time(selection, is_of_touched ? totals->touched_ns : totals->peak_ns);
    double top_percent = percent(peak_of(selection, &top->sums).bytes, peak.bytes);

    struct finding finding = {.section = "peak", .note = findings_describe_sampling(selection)};
    if (peak.bytes == whole_bytes)
        finding.title = findings_say(selection, "The %s peaked at %s, after %s", heap, size, time);
    else // filters have left some blocks out
        finding.title = findings_say(selection, "This was %s of the %s's peak of %s, after %s", size, heap,
                                     findings_size(selection, whole_bytes), time);
    finding.detail = findings_say(selection, "%.0f%% of it is from %s. %s", top_percent,
                                  findings_function(selection, &top->frame), finding.note);
    finding.next_command = command_about_peak(selection);
    findings_add(out, finding);
}

static int64_t untouched_bytes(const struct heap_site *site)
{
    return site->sums.peak.bytes - site->sums.touched.bytes;
}

static void add_untouched(const struct selection *selection, const heap_site_vec *sites, struct table *out)
{
    const struct heap_sums *all = &selection->totals.heap;
    if (!heap_peak_misleads(selection) || !heap_untouched_matters(all->peak.bytes, all->touched.bytes))
        return;
    const struct heap_site *top = sites->at;
    vec_each (site, sites)
        if (untouched_bytes(site) > untouched_bytes(top))
            top = site;
    struct finding finding = {.section = "notes", .code = "untouched"};
    finding.title = findings_say(
        selection, "With pages that were never touched, which take no memory, the heap reached %s",
        findings_estimate(selection, all->peak));
    finding.detail =
        findings_say(selection, "%s of that is from %s.", findings_size(selection, top->sums.peak.bytes),
                     findings_function(selection, &top->frame));
    findings_add(out, finding);
}

static void add_line(const struct selection *selection, const struct heap_site *site, struct table *out)
{
    SCOPED(source_lines_fini) struct source_lines source = {0};
    source_lines_load(&source, selection->result, site->file);
    const struct frame_label *frame = &site->frame;
    const char *indented = source_line(&source, frame->line);
    const char *code = findings_say(selection, "%s", indented + strspn(indented, " \t"));
    struct estimate part = peak_of(selection, &site->sums);
    const char *size = findings_estimate(selection, part);

    struct finding finding = {.section = "peak_lines", .value = part.bytes, .name = size, .note = code};
    finding.title =
        findings_say(selection, "%s of the peak is from %s", size, findings_function(selection, frame));
    finding.detail = *code ? findings_say(selection, "The line is: %s", code) : "";
    finding.next_command = command_about_peak(selection);
    finding.place = frame->function;
    if (*frame->file)
        finding.place =
            findings_say(selection, "%s:%d %s", text_file_name(frame->file), frame->line, frame->function);
    findings_add(out, finding);
}

// Names the libraries whose allocators' pages are a notable part of the peak, and says what their lines mean.
static void add_own_allocators(struct selection *selection, struct table *out)
{
    SCOPED(tally_fini) struct tally libraries = {0};
    int64_t bytes = 0;
    vec_each (bucket, &selection->heap_buckets) {
        int64_t part = peak_of(selection, &bucket->sums).bytes;
        if (part <= 0)
            continue;
        frames_expand(&selection->expander, bucket->stack, FRAMES_MIXED, &selection->frames);
        const struct result_frame *leaf = &selection->frames.at[selection->frames.count - 1];
        struct tally_key key = {.label = frame_label(selection->result, leaf, 0)};
        if (strcmp(key.label.function, MARKER_FIRST_TOUCH) != 0)
            continue;
        tally_find(&libraries, &key)->self += part;
        bytes += part;
    }
    if (bytes < MAX(peak_of(selection, &selection->totals.heap).bytes / 10, 16 * MIB))
        return;
    const struct tally_entry *largest = findings_largest_entry(&libraries);
    const char *library = *largest->key.label.module ? largest->key.label.module : "a library";
    struct finding finding = {.section = "notes", .code = "first_touch"};
    finding.title = findings_say(selection, "%s of the peak is held by an allocator of its own in %s",
                                 findings_size(selection, largest->self), library);
    finding.detail =
        "Its pages count for the line that first touched them, as far as samples show that. They stay there "
        "while the allocator keeps or reuses them.";
    if (largest->self < bytes - bytes / 10)
        finding.detail = findings_say(selection, "%s So it is for %s in other libraries.", finding.detail,
                                      findings_size(selection, bytes - largest->self));
    findings_add(out, finding);
}

// Churn is reported if short-lived blocks add up to many times the peak, at a rate that costs CPU time.
static void add_churn(const struct selection *selection, const heap_site_vec *sites, struct table *out)
{
    const struct totals *totals = &selection->totals;
    const struct heap_site *worst = sites->at;
    vec_each (site, sites)
        worst = site->sums.short_lived > worst->sums.short_lived ? site : worst;
    int64_t churned = totals->heap.short_lived;
    bool is_large = churned >= 512 * MIB && churned / 20 >= totals->whole_touched_bytes;
    bool is_fast = churned >= part_of(256 * MIB, totals->cpu_ns, SECOND);
    if (!is_large || !is_fast)
        return;
    int64_t mean_size = worst->sums.allocated.bytes / MAX(heap_sums_allocations(&worst->sums), 1);
    struct finding finding = {.section = "diagnoses", .code = "churn"};
    finding.title =
        findings_say(selection, "Heavy churn: %s was allocated and freed again within milliseconds",
                     findings_size(selection, churned));
    finding.detail = findings_say(
        selection, "%.0f%% of it is from %s, in blocks of %s on average. Reuse them, or work in place.",
        percent(worst->sums.short_lived, churned), findings_function(selection, &worst->frame),
        findings_size(selection, mean_size));
    finding.next_command = command_by_line(selection, "allocated");
    findings_add(out, finding);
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
    for (size_t i = 0; i < MIN(sites.count, MOST_LINES); i++) {
        if (percent(peak_of(selection, &sites.at[i].sums).bytes, peak) < LEAST_PERCENT_OF_A_LINE)
            break;
        add_line(selection, &sites.at[i], out);
    }
    add_untouched(selection, &sites, out);
    add_own_allocators(selection, out);
    if (selection->result->memory_interval == HEAP_EXACT)
        findings_add(out, (struct finding){.section = "notes",
                                           .title = "Recording every allocation takes CPU time",
                                           .detail = "It counts for the lines that allocate."});
    return true;
}
