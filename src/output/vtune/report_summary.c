// VTune's summary report: the run's totals as nested lines, and tables of the top five functions, sync
// objects and tasks. Tasks, which plait calls ranges, are spans of time that the program marks through ITT or
// NVTX. The selection is the events that the user's filters keep, a `struct cost` has a value for each of
// VTune's metrics, and a sheet is a table in VTune's style.
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

#include "analysis/measures/utilization.h"
#include "analysis/views/views.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "output/report/report.h"
#include "output/vtune/reports.h"

enum { TOP_ROWS = 5 };

struct summary {
    const struct vtune_report *report;
    struct selection *selection;
    struct cost whole;
    buffer *out;
};

static void add_line(const struct summary *summary, int level, const char *name, const char *value)
{
    const char *delimiter = summary->report->delimiter;
    if (delimiter) {
        buffer_printf(summary->out, "%d%s", level, delimiter);
        csv_add_text(summary->out, name, delimiter);
        buffer_add_text(summary->out, delimiter);
        csv_add_text(summary->out, value, delimiter);
    } else {
        buffer_printf(summary->out, "%*s%s%s", 4 * level, "", name, *value ? ": " : "");
        text_add_printable(summary->out, value);
    }
    buffer_add_text(summary->out, "\n");
}

static void add_metric(const struct summary *summary, int level, const char *name, enum sheet_type type,
                       int64_t number)
{
    SCOPED(drop_vec) buffer value = {0};
    sheet_add_value(&value, type, number, summary->report->delimiter != NULL);
    add_line(summary, level, name, value.at);
}

// Describes one table of the top five.
struct top {
    const char *title, *grouping;
    enum cost_metric order;
    // The list ends at one without a title.
    struct top_column {
        const char *title;
        enum { AMOUNT, SHARE, MEAN, MODULE } form;
        enum cost_metric metric;
    } columns[5];
};

static const struct top hotspots = {
    "Top Hotspots",
    "function",
    COST_CPU,
    {{"Module", MODULE, 0}, {"CPU Time", AMOUNT, COST_CPU}, {"% of CPU Time(%)", SHARE, COST_CPU}}};

// COST_POOR_WAIT is the time spent waiting while at most half of the CPUs were busy.
static const struct top objects = {"Top Waiting Objects",
                                   "sync-obj",
                                   COST_POOR_WAIT,
                                   {{"Wait Time with poor CPU Utilization", AMOUNT, COST_POOR_WAIT},
                                    {"(% from Object Wait Time)(%)", SHARE, COST_POOR_WAIT},
                                    {"Wait Count", AMOUNT, COST_WAIT_COUNT}}};

static const struct top spinners = {"Top Functions with Spin or Overhead Time",
                                    "function",
                                    COST_SPIN_AND_OVERHEAD,
                                    {{"Module", MODULE, 0},
                                     {"Spin and Overhead Time", AMOUNT, COST_SPIN_AND_OVERHEAD},
                                     {"(% from CPU Time)(%)", SHARE, COST_SPIN_AND_OVERHEAD}}};

static const struct top memory = {"Top Memory-Consuming Functions",
                                  "function",
                                  COST_ALLOCATED,
                                  {{"Memory Consumption", AMOUNT, COST_ALLOCATED},
                                   {"Allocation/Deallocation Delta", AMOUNT, COST_DELTA},
                                   {"Allocations", AMOUNT, COST_ALLOCATIONS},
                                   {"Module", MODULE, 0}}};

static const struct top tasks = {"Top Tasks",
                                 "task",
                                 COST_RANGE_TIME,
                                 {{"Task Time", AMOUNT, COST_RANGE_TIME},
                                  {"Task Count", AMOUNT, COST_RANGE_COUNT},
                                  {"Average Task Time", MEAN, COST_RANGE_TIME}}};

static void put_top_row(const struct summary *summary, const struct top *top, const struct group_sum *group,
                        const char *name, struct sheet *sheet)
{
    sheet_add_row(sheet, 0, 0);
    table_put_text(&sheet->table, name);
    for (const struct top_column *column = top->columns; column->title; column++) {
        int64_t value = group->cost.of[column->metric];
        if (column->form == MODULE)
            table_put_text(&sheet->table,
                           group->texts.of[FIELD_MODULE] ? group->texts.of[FIELD_MODULE] : "N/A");
        else if (column->form == SHARE && column->metric == COST_POOR_WAIT)
            sheet_put_share(sheet, value, group->cost.of[COST_WAIT]);
        else if (column->form == SHARE)
            sheet_put_share(sheet, value, summary->whole.of[COST_CPU]);
        else
            table_put_number(&sheet->table,
                             column->form == MEAN ? value / MAX(group->cost.of[COST_RANGE_COUNT], 1) : value);
    }
}

static enum sheet_type type_of(const struct top_column *column)
{
    if (column->form == MODULE)
        return SHEET_TEXT;
    return column->form == SHARE ? SHEET_PERCENT : cost_columns[column->metric].type;
}

static void add_top(const struct summary *summary, const struct top *top)
{
    struct grouping grouping = {0};
    SCOPED(drop_vec) group_sum_vec groups = {0};
    struct regrouping_rule rule = {
        .namer = grouping_namer(&grouping), .metric = top->order, .needed = 1U << top->order};
    if (grouping_add(&grouping, top->grouping, &(struct error){0}))
        group_sums_find(summary->selection, rule, &groups);
    if (!groups.count)
        return;
    SCOPED(sheet_fini) struct sheet sheet = {0};
    sheet_add_column(&sheet, field_titles[grouping.leading[0]], SHEET_GROUP);
    for (const struct top_column *column = top->columns; column->title; column++)
        sheet_add_column(&sheet, column->title, type_of(column));
    group_sums_join_rest(&groups, TOP_ROWS);
    vec_each (group, &groups) {
        const char *name = group->texts.of[grouping.leading[0]];
        put_top_row(summary, top, group, name ? name : "[Others]", &sheet);
    }
    const char *delimiter = summary->report->delimiter;
    buffer_add_text(summary->out, delimiter ? "" : "\n");
    add_line(summary, 0, top->title, "");
    sheet_write(&sheet, delimiter, sheet_text(&sheet, "1%s", delimiter ? delimiter : ""), summary->out);
}

static bool add_utilization(const struct summary *summary, struct error *err)
{
    const struct totals *totals = &summary->selection->totals;
    int64_t cpus = MAX(summary->selection->result->cpus, 1);
    SCOPED(utilization_fini) struct utilization use = {0};
    if (!utilization_of_selected(summary->selection, &use, err))
        return false;
    double busy = (double)summary->whole.of[COST_EFFECTIVE] /
                  (double)MAX(totals->to_ns - totals->from_ns - totals->paused_ns, 1);
    char text[96];
    snprintf(text, sizeof text, "%.1f%% (%.3f out of %" PRId64 " logical CPUs)", 100 * busy / (double)cpus,
             busy, cpus);
    add_line(summary, 0, "Effective CPU Utilization", text);
    add_metric(summary, 1, "Total Thread Count", SHEET_COUNT, totals->threads);
    add_metric(summary, 2, "Thread Oversubscription", SHEET_SECONDS, utilization_oversubscribed_ns(&use));
    add_metric(summary, 1, cost_columns[COST_POOR_WAIT].title, SHEET_SECONDS,
               summary->whole.of[COST_POOR_WAIT]);
    add_metric(summary, 1, "Spin and Overhead Time", SHEET_SECONDS,
               summary->whole.of[COST_SPIN_AND_OVERHEAD]);
    return true;
}

static bool add_metrics(const struct summary *summary, struct error *err)
{
    const struct totals *totals = &summary->selection->totals;
    unsigned metrics = summary->report->metrics;
    bool has_waits = summary->selection->result->has_waits;
    add_metric(summary, 0, "Elapsed Time", SHEET_SECONDS, totals->to_ns - totals->from_ns);
    for (enum cost_metric metric = COST_CPU; metric <= COST_ALLOCATIONS; metric++) {
        const char *title = cost_columns[metric].title;
        const char *part = strchr(title, ':');    // as in "CPU Time:Spin Time"
        bool is_time = metric <= COST_WAIT_COUNT; // add_utilization replaces these if there are waits
        if (metrics & 1U << metric && metric != COST_DELTA && !(is_time && has_waits))
            add_metric(summary, part ? 2 : 1, part ? part + 1 : title, cost_columns[metric].type,
                       summary->whole.of[metric]);
    }
    if (!has_waits)
        add_metric(summary, 1, "Total Thread Count", SHEET_COUNT, totals->threads);
    add_metric(summary, 1, "Paused Time", SHEET_SECONDS, totals->paused_ns);
    return !has_waits || add_utilization(summary, err);
}

// Adds the problems that `plait report summary` diagnoses. They cover the chosen span of time, and ignore
// -filter.
static bool add_issues(const struct summary *summary, struct error *err)
{
    const struct query *asked = summary->selection->query;
    struct query query = {
        .time_span = asked->time_span, .frames = asked->frames, .no_inline = asked->no_inline};
    SCOPED(selection_fini) struct selection selection = {0};
    SCOPED(table_fini) struct table findings = {0};
    if (!selection_init(&selection, summary->selection->result, &query, err) ||
        !view_build(&summary_view, &selection, &findings, err))
        return false;
    for (size_t row = 0; row < findings.rows.count; row++) {
        if (strcmp(table_text(&findings, row, "section"), "diagnoses") != 0)
            continue;
        static const char *const lines[] = {"title", "detail"};
        for (size_t i = 0; i < COUNT_OF(lines); i++) {
            buffer_add_text(summary->out, " | ");
            text_add_printable(summary->out, table_text(&findings, row, lines[i]));
            buffer_add_text(summary->out, "\n");
        }
    }
    return true;
}

static void add_clock_time(const struct summary *summary, const char *name, int64_t unix_ns)
{
    time_t seconds = unix_ns / SECOND;
    struct tm parts;
    char text[64] = VTUNE_UNKNOWN;
    if (gmtime_r(&seconds, &parts))
        strftime(text, sizeof text, "%H:%M:%S %d/%m/%Y UTC", &parts);
    add_line(summary, 1, name, text);
}

static void add_platform(const struct summary *summary)
{
    const struct result *result = summary->selection->result;
    struct stat file = {0};
    stat(result->path, &file);
    buffer_add_text(summary->out, summary->report->delimiter ? "" : "\n");
    add_line(summary, 0, "Collection and Platform Info", "");
    add_line(summary, 1, "Application Command Line", result->command);
    add_line(summary, 1, "Operating System", result->system);
    add_line(summary, 1, "Computer Name", result->processes.at[result->processes.count - 1].host);
    add_metric(summary, 1, "Result Size", SHEET_BYTES, file.st_size);
    add_clock_time(summary, "Collection start time", result->start_unix_ns);
    add_clock_time(summary, "Collection stop time", result->start_unix_ns + result->elapsed_ns);
    add_line(summary, 1, "Collector Type", "plait");
    add_line(summary, 1, "CPU", "");
    add_metric(summary, 2, "Logical CPU Count", SHEET_COUNT, result->cpus);
}

bool vtune_write_summary(const struct vtune_report *report, buffer *out, struct error *err)
{
    struct summary summary = {report, report->selection, report->selection->totals.cost, out};
    const char *delimiter = report->delimiter;
    if (delimiter)
        buffer_printf(out, "Hierarchy Level%sMetric Name%sMetric Value\n", delimiter, delimiter);
    bool shows_issues =
        !delimiter && strcmp(vtune_knob(report->call, VT_REPORT_KNOB, "show-issues", "true"), "false") != 0;
    if (!add_metrics(&summary, err) || (shows_issues && !add_issues(&summary, err)))
        return false;
    if (summary.selection->result->has_waits) {
        add_top(&summary, &objects);
        add_top(&summary, &spinners);
    }
    if (report->metrics & 1U << COST_CPU)
        add_top(&summary, &hotspots);
    add_top(&summary, &memory);
    add_top(&summary, &tasks);
    add_platform(&summary);
    return true;
}
