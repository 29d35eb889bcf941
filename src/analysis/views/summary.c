// `plait report summary`: where the time went, what was lost, and what to type next. Each row is a finding,
// which is a sentence about the run with a command to try. findings_say formats a text that lasts as long as
// the result.
//
// It reads the selection's buckets, which are the sums by stack of the events that the user's filters keep. A
// range is a span of time that the program marks through NVTX or ITT.
#include <signal.h>

#include "analysis/engine/source_lines.h"
#include "analysis/engine/tally.h"
#include "analysis/findings/findings.h"
#include "analysis/views/views.h"
#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/base/units.h"

static const struct view_column columns[] = {
    {.add_shared = findings_add_columns},
};

enum { MOST_LINES = 5, MOST_FUNCTIONS = 5 };
enum part { IN_PYTHON, IN_NATIVE, IN_GC, UNSAMPLED, PART_COUNT };

struct summary {
    struct selection *selection;
    struct table *out;
    int64_t parts[PART_COUNT];
    struct tally lines;     // CPU time by the innermost line of the user's own code
    struct tally functions; // by the leaf function
    struct tally pairs;     // by both: the leaf, with the line's index in `lines` as its `place`
};

static double percent(int64_t part, int64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

// The command that shows this function in a view. It has --file if the name alone would mean other functions
// too.
static const char *command_about(const struct summary *summary, const char *view,
                                 const struct frame_label *label)
{
    const struct result *result = summary->selection->result;
    const char *file = NULL;
    bool defined_there = false;
    vec_each (function, &result->functions) {
        const char *its_file = result->files.at[function->file];
        if (function->name != label->function)
            continue;
        defined_there |= its_file == label->file;
        if (its_file != label->file && *label->file)
            file = file == label->file || strcmp(text_file_name(its_file), text_file_name(label->file)) == 0
                       ? label->file
                       : text_file_name(label->file);
    }
    SCOPED(drop_vec) buffer text = {0};
    buffer_add_text(&text, findings_command(summary->selection, view, "--function", label->function));
    findings_add_option(&text, "--file", defined_there ? file : NULL);
    return intern_text(&summary->selection->result->texts, text.at);
}

// Code that was compiled from a string has no text to show, so a line of a file that calls it says more.
// `caller` may be NULL.
static bool is_string_called_from_file(const struct result *result, const struct result_frame *frame,
                                       const struct result_frame *caller)
{
    return caller && *result->files.at[frame->file] == '<' && *result->files.at[caller->file] != '<';
}

static void count_bucket(struct summary *summary, const struct bucket *bucket, frame_vec *mixed)
{
    struct selection *selection = summary->selection;
    const struct result *result = selection->result;
    frames_expand(&selection->expander, bucket->stack, FRAMES_MIXED, mixed);
    const struct result_frame *leaf = &mixed->at[mixed->count - 1], *user_line = NULL;
    enum part part = frame_function(result, leaf)->kind == FRAME_PYTHON ||
                             leaf->function == selection->expander.interpreter ||
                             leaf->function == selection->expander.exit
                         ? IN_PYTHON
                         : IN_NATIVE;
    vec_each (frame, mixed) {
        const struct result_function *function = frame_function(result, frame);
        if (frame->function == selection->expander.gc)
            part = IN_GC;
        if (function->origin == ORIGIN_USER && frame->file && frame->line > 0 &&
            !is_string_called_from_file(result, frame, user_line))
            user_line = frame;
    }
    part = leaf->function == selection->expander.unsampled ? UNSAMPLED : part;
    summary->parts[part] += bucket->value;
    if (part == UNSAMPLED)
        return;

    const frame_vec *shown = selection_frames(selection, bucket->stack);
    struct tally_key function = {.label = frame_label(result, &shown->at[shown->count - 1], 0)};
    tally_count(&summary->functions, &function, bucket, true);
    if (user_line) {
        struct tally_key line = {.label = frame_label(result, user_line, 1 << KEY_LINE),
                                 .place = user_line->file};
        struct tally_entry *entry = tally_count(&summary->lines, &line, bucket, true);
        entry->native += part == IN_NATIVE ? bucket->value : 0;
        function.place = (uint32_t)(entry - summary->lines.entries.at);
        tally_count(&summary->pairs, &function, bucket, true);
    }
}

static void add_parts(const struct summary *summary)
{
    static const char *const names[PART_COUNT] = {"Python", "native code", "garbage collection", "unsampled"};
    const struct totals *totals = &summary->selection->totals;
    SCOPED(drop_vec) buffer detail = {0};
    for (int part = 0; part < PART_COUNT; part++)
        if (percent(summary->parts[part], totals->cpu_ns) >= 0.5)
            buffer_printf(&detail, "%s%.0f%% %s", detail.count ? ", " : "",
                          percent(summary->parts[part], totals->cpu_ns), names[part]);
    findings_add(
        summary->out,
        (struct finding){
            .section = "overview",
            .title = findings_say(summary->selection, "%s of CPU in %s",
                                  units_format_time((double)totals->cpu_ns / 1e9).text,
                                  units_format_time((double)(totals->to_ns - totals->from_ns) / 1e9).text),
            .detail = findings_say(summary->selection, "%s", buffer_text(&detail)),
            .next_command = findings_command(summary->selection, "hotspots", NULL, NULL),
        });
}

// Returns the entry with the most self time that has not been taken yet, or NULL if no more are worth a
// mention. It marks the entry as taken by clearing `last_counted`.
static struct tally_entry *take_largest(const struct summary *summary, struct tally *tally)
{
    struct tally_entry *largest = NULL;
    vec_each (entry, &tally->entries)
        if (entry->last_counted && (!largest || entry->self > largest->self))
            largest = entry;
    if (!largest || percent(largest->self, summary->selection->totals.cpu_ns) < 1)
        return NULL;
    largest->last_counted = NULL;
    return largest;
}

static const char *place_of(const struct summary *summary, const struct frame_label *label)
{
    if (label->origin == ORIGIN_USER && *label->file && label->line > 0)
        return findings_say(summary->selection, "%s:%d", text_file_name(label->file), label->line);
    return label->module;
}

static void add_line(const struct summary *summary, const struct tally_entry *line)
{
    const struct frame_label *label = &line->key.label;
    const struct tally_entry *leaf = NULL;
    vec_each (pair, &summary->pairs.entries)
        if (pair->key.place == line - summary->lines.entries.at && (!leaf || pair->self > leaf->self))
            leaf = pair;
    SCOPED(source_lines_fini) struct source_lines source = {0};
    source_lines_load(&source, summary->selection->result, line->key.place);
    const char *text = source_line(&source, label->line), *place = place_of(summary, label);
    text = findings_say(summary->selection, "%s", text + strspn(text, " \t"));
    const char *detail = findings_say(summary->selection, "%.0f%% of it is in native code.",
                                      percent(line->native, line->self));
    if (leaf && leaf->key.label.function != label->function && percent(leaf->self, line->self) >= 25)
        detail = findings_say(summary->selection, "%.0f%% of it is in %s.", percent(leaf->self, line->self),
                              leaf->key.label.function);
    findings_add(
        summary->out,
        (struct finding){
            .section = "lines",
            .title =
                findings_say(summary->selection, "%.1f%% of the CPU is at %s, in %s",
                             percent(line->self, summary->selection->totals.cpu_ns), place, label->function),
            .detail = findings_say(summary->selection, "%s%s%s", detail, *text ? " The line is: " : "", text),
            .next_command = command_about(summary, "source", label),
            .value = line->self,
            .name = findings_say(summary->selection, "%s %s", place, label->function),
            .note = text,
        });
}

static void add_function(const struct summary *summary, const struct tally_entry *function)
{
    const struct frame_label *label = &function->key.label;
    const struct tally_entry *pair = NULL;
    vec_each (entry, &summary->pairs.entries)
        if (memcmp(&entry->key.label, label, sizeof *label) == 0 && (!pair || entry->self > pair->self))
            pair = entry;
    const struct frame_label *line = pair ? &summary->lines.entries.at[pair->key.place].key.label : NULL;
    const char *reached = "";
    if (line && line->function != label->function)
        reached = findings_say(summary->selection, "%.0f%% from %s", percent(pair->self, function->self),
                               place_of(summary, line));
    findings_add(summary->out,
                 (struct finding){
                     .section = "functions",
                     .title = findings_say(summary->selection, "%.1f%% of the CPU is in %s itself",
                                           percent(function->self, summary->selection->totals.cpu_ns),
                                           label->function),
                     .detail = findings_say(summary->selection, "%s%s%s", label->module,
                                            *label->module && *reached ? "; " : "", reached),
                     .next_command = command_about(summary, "callers", label),
                     .value = function->self,
                     .name = label->function,
                     .place = place_of(summary, label),
                     .note = reached,
                 });
}

static void add_largest(const struct summary *summary, struct tally *tally, int most,
                        void (*add)(const struct summary *summary, const struct tally_entry *entry))
{
    for (int i = 0; i < most; i++) {
        const struct tally_entry *entry = take_largest(summary, tally);
        if (!entry)
            return;
        add(summary, entry);
    }
}

static void add_losses(const struct summary *summary)
{
    const struct totals *totals = &summary->selection->totals;
    const struct result *result = summary->selection->result;
    double unsampled = percent(totals->unsampled_ns, totals->cpu_ns),
           failed = percent(totals->unwind_failed_ns, totals->cpu_ns);
    struct finding finding = {.section = "notes", .title = "No sample was lost"};
    if (result->lost_samples)
        finding.title = findings_say(summary->selection, "%s sample%s lost",
                                     units_format_count(result->lost_samples).text,
                                     result->lost_samples == 1 ? " was" : "s were");
    else if (result->lost_ranges)
        finding.title =
            findings_say(summary->selection, "%s range%s lost", units_format_count(result->lost_ranges).text,
                         result->lost_ranges == 1 ? " was" : "s were");
    else if (result->lost_allocations)
        finding.title = findings_say(summary->selection, "%s allocations and frees were lost",
                                     units_format_count(result->lost_allocations).text);
    else if (!result->complete && !result->snapshot)
        finding.title = "The end of the recording is missing";
    finding.detail =
        findings_say(summary->selection,
                     "%.1f%% of the CPU time is unsampled, and %.1f%% has a native stack that stops short.",
                     unsampled, failed);
    if (failed >= 1 && failed > unsampled)
        finding.next_command =
            findings_command(summary->selection, "hotspots", "--filter", "function=" MARKER_UNWIND_FAILED);
    else if (unsampled >= 1)
        finding.next_command = findings_command(summary->selection, "hotspots --group-by process,thread",
                                                "--filter", "function=" MARKER_UNSAMPLED);
    findings_add(summary->out, finding);
}

static void add_ending(const struct summary *summary)
{
    const struct result *result = summary->selection->result;
    struct finding finding = {.section = "notes"};
    if (result->oom_killed)
        finding.title = "The program was killed for lack of memory";
    else if (result->signal > 0 && result->signal < NSIG)
        finding.title = findings_say(summary->selection, "The program was ended by signal %d (%s)",
                                     (int)result->signal, strsignal((int)result->signal));
    else if (result->exit_code > 0)
        finding.title =
            findings_say(summary->selection, "The program exited with status %d", (int)result->exit_code);
    if (finding.title)
        findings_add(summary->out, finding);
}

static void summary_fini(struct summary *summary)
{
    tally_fini(&summary->lines);
    tally_fini(&summary->functions);
    tally_fini(&summary->pairs);
}

static void add_groups(const struct summary *summary, const struct table *groups)
{
    for (size_t row = 0; row < MIN(groups->rows.count, MOST_FUNCTIONS); row++) {
        struct frame_label label = table_label(groups, row);
        const char *group = table_text(groups, row, "group"), *frame = frame_label_name(&label);
        const char *name =
            findings_say(summary->selection, "%s%s%s", group, *group && *frame ? ", " : "", frame);
        int64_t value = table_number(groups, row, "self");
        findings_add(summary->out,
                     (struct finding){
                         .section = "groups",
                         .title = findings_say(summary->selection, "%.1f%% of the CPU is in %s",
                                               percent(value, summary->selection->totals.cpu_ns), name),
                         .value = value,
                         .name = name,
                     });
    }
}

static bool add_threading(struct selection *selection, struct table *out, struct error *err)
{
    if (selection->totals.threads > 1 && !selection->query->filters.count)
        findings_add(
            out, (struct finding){.section = "use",
                                  .title = findings_describe_use(selection),
                                  .next_command = findings_command(selection, "utilization", NULL, NULL)});
    return findings_add_blocked_loop(selection, out, err) && findings_add_waits(selection, out, err) &&
           findings_add_cpu_use(selection, out, err);
}

static bool fit_query(struct query *query, struct error *err)
{
    if (query->metric == METRIC_CPU)
        return true;
    return error_wrong_call(err,
                            "summary takes no --metric; did you mean `plait report hotspots --metric %s`?",
                            metric_names[query->metric]);
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    SCOPED(summary_fini) struct summary summary = {.selection = selection, .out = out};
    SCOPED(drop_vec) frame_vec mixed = {0};
    vec_each (bucket, &selection->buckets)
        count_bucket(&summary, bucket, &mixed);
    add_parts(&summary);
    if (!selection->query->group_by && !findings_add_ranks(selection, out, err))
        return false;
    if (selection->result->has_waits && !selection->query->group_by && !add_threading(selection, out, err))
        return false;
    if (selection->result->memory_interval && !selection->query->group_by &&
        !findings_add_heap(selection, out, err))
        return false;
    if (!selection->query->group_by)
        findings_add_scalar_loop(selection, out);
    SCOPED(table_fini) struct table groups = {0};
    if (selection->query->group_by && !view_build(&hotspots_view, selection, &groups, err))
        return false;
    add_groups(&summary, &groups);
    add_largest(&summary, &summary.lines, MOST_LINES, add_line);
    add_largest(&summary, &summary.functions, MOST_FUNCTIONS, add_function);
    if (!selection->query->skips_ranges && !findings_add_ranges(selection, out, err))
        return false;
    add_ending(&summary);
    if (!selection->query->group_by && !findings_add_resident(selection, out, err))
        return false;
    add_losses(&summary);
    return true;
}

const struct view summary_view = {
    .name = "summary",
    .summary = "where the time went, and what to look at next",
    .fit_query = fit_query,
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
};
