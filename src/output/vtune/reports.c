#include "output/vtune/reports.h"

#include "analysis/engine/warnings.h"
#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "output/vtune/translation.h"

static const struct known_report {
    const char *name, *summary;
    vtune_builder *build; // NULL for the summary
    const char *knobs;    // the names of its settings, each between spaces
} reports[] = {
    {"summary", "The totals, and the top functions, objects and tasks. Its knob is show-issues=false.", NULL,
     " show-issues "},
    {"hotspots", "A row for each function, or for each group of -group-by. With two -r, their difference.",
     vtune_hotspots, ""},
    {"top-down", "The call tree, from the roots.", vtune_top_down, ""},
    {"callstacks", "Each function, and below it the stacks that led there.", vtune_callstacks, ""},
    {"gprof-cc", "Each function between its callers and its callees.", vtune_gprof, ""},
    {"timeline", "CPU time in bins. Its knobs are bin-count, start, end, group-by and column-by=CPUTime.",
     vtune_timeline, " bin-count start end group-by column-by sort-column-by "},
};

static bool find_report(const char *name, const struct known_report **out, struct error *err)
{
    static const char *const lacking[] = {"hw-events", "affinity", "exec-query", "platform-power-analysis",
                                          "vectspots"};
    for (size_t i = 0; i < COUNT_OF(lacking); i++)
        if (strcmp(name, lacking[i]) == 0)
            return error_wrong_call(err, "plait has no %s report; `plait -help` lists those that it has",
                                    name);
    size_t index = 0;
    bool is_known = choice_find(CHOICES(reports, COUNT_OF(reports)), "report", name, &index, err);
    *out = &reports[index];
    return is_known;
}

bool vtune_report_describe(const char *name, const char **out, struct error *err)
{
    const struct known_report *known = reports;
    bool is_known = find_report(name, &known, err);
    *out = known->summary;
    return is_known;
}

struct opened {
    struct result *result;
    struct query query;
    struct selection selection;
};

static void opened_fini(struct opened *opened)
{
    selection_fini(&opened->selection);
    query_fini(&opened->query);
    drop_result(&opened->result);
}

static bool check_knobs(const struct vtune_call *call, const struct known_report *known, struct error *err)
{
    vec_each (given, &call->options) {
        if (given->option->id != VT_REPORT_KNOB)
            continue;
        SCOPED(drop_memory)
        char *name = alloc_printf(" %.*s ", (int)strcspn(given->value, "="), given->value);
        if (!strstr(known->knobs, name) || !strchr(given->value, '='))
            return error_wrong_call(err, "%s has no knob '%s'; see `plait -help report %s`", known->name,
                                    given->value, known->name);
    }
    const char *column = vtune_knob(call, VT_REPORT_KNOB, "column-by", "CPUTime");
    if (vtune_knob(call, VT_REPORT_KNOB, "sort-column-by", NULL))
        vtune_say(call, "note: the knob sort-column-by has no effect: the busiest group comes first");
    return strcmp(column, "CPUTime") == 0 ||
           error_wrong_call(
               err, "the timeline has CPUTime, not %s; `plait report timeline --metric` has more", column);
}

static bool choose_format(const struct vtune_call *call, const char **delimiter, struct error *err)
{
    static const char *const forms[] = {"text", "csv"};
    static const struct {
        const char *name, *text;
    } named[] = {{"tab", "\t"}, {"comma", ","}, {"semicolon", ";"}, {"colon", ":"}};
    size_t is_csv = 0;
    if (!choice_find(CHOICES(forms, COUNT_OF(forms)), "format", vtune_value(call, VT_FORMAT, "text"), &is_csv,
                     err))
        return false;
    const char *given = vtune_value(call, VT_CSV_DELIMITER, "tab");
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (strcmp(given, named[i].name) == 0)
            given = named[i].text;
    *delimiter = is_csv ? given : NULL;
    return (*given && !strpbrk(given, "\"\n\r0123456789.-")) ||
           error_wrong_call(
               err, "-csv-delimiter needs a text without quotes, line ends or the characters of a number");
}

static bool choose_grouping(const struct vtune_call *call, vtune_builder *build, struct grouping *out,
                            struct error *err)
{
    SCOPED(interner_fini) struct interner texts = {0};
    SCOPED(drop_vec) text_vec names = {0};
    vtune_list(call, VT_GROUP_BY, &texts, &names);
    if (vtune_knob(call, VT_REPORT_KNOB, "group-by", NULL))
        vec_push(&names, vtune_knob(call, VT_REPORT_KNOB, "group-by", NULL));
    if (!names.count && build != vtune_timeline)
        vec_push(&names, "function");
    vec_each (name, &names)
        if (!grouping_add(out, *name, err))
            return false;
    return true;
}

// The timeline's knobs can give the span too.
static void take_span_from_knobs(const struct vtune_call *call, struct opened *opened)
{
    const char *start = vtune_knob(call, VT_REPORT_KNOB, "start", "");
    const char *end = vtune_knob(call, VT_REPORT_KNOB, "end", "");
    if (!*start && !*end)
        return;
    SCOPED(drop_memory) char *span = alloc_printf("%s:%s", start, end);
    opened->query.time_span = intern_text(&opened->result->texts, span);
}

// Translates the call into a query, and selects from the result by it. `build` is NULL for the summary.
static bool open_result(const struct vtune_report *report, vtune_builder *build, const char *path,
                        struct opened *out, struct error *err)
{
    const struct vtune_call *call = report->call;
    struct query *query = &out->query;
    const char *bin_count = vtune_knob(call, VT_REPORT_KNOB, "bin-count", "30");
    if (!vtune_translate_query(call, query, err) || !result_open(path, &out->result, err))
        return false;
    if (build == vtune_timeline && !units_parse_count(bin_count, "bin-count", 1, &query->bin_count, err))
        return false;
    take_span_from_knobs(call, out);
    query->all_metrics = true;
    // The durations of tasks, which plait calls ranges, are summed only for the reports that show them.
    query->with_range_time = !build || (build == vtune_hotspots && grouping_has_tasks(&report->grouping));
    warnings_complete(out->result);
    bool filters_are_valid =
        fields_parse_filters(call, VT_FILTER, &out->result->texts, &query->custom_filters, err);
    if (filters_are_valid && !selection_init(&out->selection, out->result, query, err))
        return false;
    vec_each (warning, &out->result->warnings)
        vtune_say(&(struct vtune_call){0}, "warning: %s", warning->message); // even if the call is quiet
    return filters_are_valid;
}

static bool asks_for_list(const struct vtune_call *call, enum vtune_option_id id)
{
    return strcmp(vtune_value(call, id, ""), "?") == 0;
}

static bool write_sheet(const struct vtune_report *report, vtune_builder *build, buffer *out,
                        struct error *err)
{
    SCOPED(sheet_fini) struct sheet sheet = {0};
    const struct vtune_call *call = report->call;
    if (build != vtune_hotspots && vtune_value(call, VT_THRESHOLD, NULL))
        return error_wrong_call(err, "-cumulative-threshold-percent is for the hotspots of one result");
    if (build == vtune_gprof && vtune_value(call, VT_SORT_ASC, vtune_value(call, VT_SORT_DESC, NULL)))
        return error_wrong_call(err, "gprof-cc has an order of its own, and cannot be sorted");
    if (!build(report, &sheet, err))
        return false;
    if (asks_for_list(call, VT_COLUMN)) {
        vec_each (column, &sheet.table.columns)
            buffer_printf(out, "%s\n", column->name);
        return true;
    }
    if (!sheet_shape(&sheet, call, err))
        return false;
    sheet_write(&sheet, report->delimiter, "", out);
    if (build == vtune_gprof && !sheet.table.left_out)
        vtune_write_gprof_index(report, out);
    return true;
}

// Some options turn `-report hotspots` into another report.
static vtune_builder *variant_of_hotspots(const struct vtune_report *report, size_t result_count)
{
    if (result_count == 2)
        return vtune_difference;
    if (vtune_value(report->call, VT_SOURCE_OBJECT, NULL))
        return vtune_source;
    return report->grouping.has_call_stacks ? vtune_callstacks : vtune_hotspots;
}

bool vtune_report_write(const struct vtune_call *call, const char *name, const text_vec *paths, buffer *out,
                        struct error *err)
{
    const struct known_report *known = reports;
    SCOPED(opened_fini) struct opened first = {0}, second = {0};
    struct vtune_report report = {.call = call, .selection = &first.selection, .other = &second.selection};
    if (!find_report(name, &known, err) || !check_knobs(call, known, err) ||
        !choose_format(call, &report.delimiter, err))
        return false;
    if (asks_for_list(call, VT_GROUP_BY) || asks_for_list(call, VT_FILTER)) {
        fields_list(out);
        return true;
    }
    vtune_builder *build = known->build;
    if (!choose_grouping(call, build, &report.grouping, err))
        return false;
    if (paths->count > 2 || (paths->count == 2 && build != vtune_hotspots))
        return error_wrong_call(err,
                                "only -report hotspots takes two results; `plait diff` compares the rest");
    if (paths->count == 2 && vtune_value(call, VT_SOURCE_OBJECT, NULL))
        return error_wrong_call(err, "-source-object takes one result");
    if (build == vtune_hotspots)
        build = variant_of_hotspots(&report, paths->count);
    if (!open_result(&report, build, paths->at[0], &first, err) ||
        (paths->count == 2 && !open_result(&report, build, paths->at[1], &second, err)))
        return false;
    report.metrics = metrics_of_result(first.result);
    return build ? write_sheet(&report, build, out, err) : vtune_write_summary(&report, out, err);
}
