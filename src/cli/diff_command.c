// `plait diff`: compares two results (recorded profiles), and can fail if the new one is slower. Each is
// opened as a "reading": the file, the query that the options make, and the "selection" of events that this
// keeps. A range is a span of time that the program marks through NVTX.
#include "cli/destination.h"
#include "cli/reading.h"
#include "cli/target.h"
#include "common/base/alloc.h"
#include "output/report/diff.h"

enum { EXIT_LIMIT_PASSED = 3 };
enum { BY = OPTION_PROCESS + 1, FAIL_ABOVE };

static const struct option options[] = {
    {"--by", NULL, "LIST",
     "function, range, wait, memory or tree; by default the first four, where both have them", BY},
    {"--fail-above", NULL, "PERCENT",
     "Exit with 3 if the whole grew by more than that, beyond the uncertainty", FAIL_ABOVE},
    {"--range", NULL, "NAME", "Take the time of this range for the whole, in place of the metric",
     OPTION_RANGE},
    {"--format", NULL, "FORMAT", "text (the default), csv or json", OPTION_FORMAT},
    {"--limit", NULL, "N", "Show the top N rows; 0 shows all, also those that have not changed",
     OPTION_LIMIT},
    {0},
};

// Parses --by. An aspect is one thing to compare by, such as function or wait.
static bool parse_aspects(const char *list, unsigned *aspects, struct error *err)
{
    for (;; list++) {
        SCOPED(drop_memory) char *name = alloc_copy(list, strcspn(list, ","));
        size_t index;
        if (!choice_find(CHOICES(aspect_names, ASPECT_COUNT), "way to compare", name, &index, err))
            return false;
        *aspects |= 1U << index;
        list += strlen(name);
        if (!*list)
            return true;
    }
}

// The percent sign is required, since 0.05 could mean 5% or 0.05%.
static bool parse_growth_limit(const char *text, struct diff_report *diff, struct error *err)
{
    size_t digits = strspn(text, "0123456789.");
    char *end;
    diff->has_growth_limit = true;
    diff->growth_limit = strtod(text, &end) / 100;
    return (digits && end == text + digits && strcmp(end, "%") == 0) ||
           error_wrong_call(err, "--fail-above needs a percentage such as 5%%, not '%s'", text);
}

static bool parse(const struct call *call, const struct query *query, struct diff_report *diff,
                  struct error *err)
{
    if (call->operands.count != SIDE_COUNT)
        return error_wrong_call(err, "diff needs two results, as in `plait diff before.plait after.plait`");
    if (query->group_by)
        return error_wrong_call(err, "diff takes no --group-by; --by says what it compares");
    if (!metric_has_stacks(query->metric))
        return error_wrong_call(err, "diff takes --metric cpu, wall, wait, allocated, peak or live");
    if (query->range && query->metric != METRIC_CPU)
        return error_wrong_call(
            err, "--range compares the range's time; for a metric inside it, use --filter range=%s",
            query->range);
    vec_each (given, &call->options)
        if ((given->option->id == BY && !parse_aspects(given->value, &diff->comparison->aspects, err)) ||
            (given->option->id == FAIL_ABOVE && !parse_growth_limit(given->value, diff, err)))
            return false;
    return true;
}

// --fail-above refuses a result that lacks a part of its run, which would pass for an improvement.
static bool check_is_whole(const struct reading *reading, struct error *err)
{
    const struct result *result = reading->result;
    const struct totals *totals = &reading->selection.totals;
    vec_each (warning, &result->warnings)
        if (strcmp(warning->code, "incomplete") == 0 || strcmp(warning->code, "data_limit") == 0 ||
            strcmp(warning->code, "kept_last") == 0)
            return error_set(err, "--fail-above needs whole results, and %s is not one. %s", result->path,
                             warning->message);
    return totals->value || reading->query.range ||
           (reading->query.metric != METRIC_CPU && (totals->cpu_ns || totals->heap.allocated.bytes)) ||
           error_set(err, "--fail-above has nothing to go by: nothing in %s is selected", result->path);
}

static bool compare(const struct call *call, bool *has_failed, struct error *err)
{
    static const struct {
        const char *name;
        void (*write)(const struct diff_report *diff, buffer *out);
    } writers[] = {{"text", diff_write_text}, {"csv", diff_write_csv}, {"json", diff_write_json}};
    SCOPED(reading_fini) struct reading base = {0}, fresh = {0};
    SCOPED(comparison_fini) struct comparison comparison = {.sides = {&base.selection, &fresh.selection}};
    struct diff_report diff = {.report.selection = &fresh.selection, .comparison = &comparison};
    size_t format = 0;
    if (!reading_parse(&base, call, err) || !reading_parse(&fresh, call, err) ||
        !parse(call, &fresh.query, &diff, err) ||
        (fresh.format &&
         !choice_find(CHOICES(writers, COUNT_OF(writers)), "format", fresh.format, &format, err)))
        return false;
    base.query.skips_task_waits = fresh.query.skips_task_waits = true;
    if (!reading_open(&base, call->operands.at[BASE], err) ||
        !reading_open(&fresh, call->operands.at[NEW], err) ||
        (diff.has_growth_limit && !(check_is_whole(&base, err) && check_is_whole(&fresh, err))))
        return false;
    comparison.range = fresh.query.range;
    if (!comparison_make(&comparison, err))
        return false;
    diff.report.limit = fresh.limit;
    if (destination_is_stdout(fresh.output))
        destination_fit(STDOUT_FILENO, &diff.report);
    SCOPED(drop_vec) buffer out = {0};
    writers[format].write(&diff, &out);
    if (writers[format].write == diff_write_csv)
        reading_print_warnings(&comparison.warnings);
    *has_failed = diff.has_growth_limit && comparison_exceeds(&comparison, diff.growth_limit);
    return destination_write(fresh.output, &out, err);
}

static int run(const struct call *call, struct error *err)
{
    bool has_failed = false;
    if (!compare(call, &has_failed, err))
        return command_failure(err);
    return has_failed ? EXIT_LIMIT_PASSED : EXIT_SUCCESS;
}

const struct command diff_command = {
    .name = "diff",
    .usage = " BASE NEW [OPTIONS]",
    .summary = "Say what changed between two results",
    .description = "Compares two results by function, range, wait and memory. Each change comes with\n"
                   "its uncertainty, and the text shows only those that are beyond it.",
    .examples = "  plait diff before.plait after.plait\n"
                "  plait diff main.plait branch.plait --fail-above 5%\n"
                "  plait diff main.plait branch.plait --range step --fail-above 10%\n"
                "  plait diff before.plait after.plait --metric peak --by tree\n",
    .options = (const struct option *const[]){options, selection_options, NULL},
    .takes_results = true,
    .run = run,
};
