// `plait report ranks`: the ranks of a distributed job, one to a row. A member is one rank, or one host if
// there are no ranks. Its own time leaves out communication, spinning and the waits of idle threads.
#include "analysis/measures/ranks.h"
#include "analysis/measures/heap.h"
#include "analysis/views/views.h"
#include "common/base/alloc.h"

static const struct view_column columns[] = {
    {.name = "rank", .heading = "rank", .type = COLUMN_NUMBER},
    {.name = "host", .heading = "host", .type = COLUMN_TEXT},
    {.name = "elapsed_s", .heading = "elapsed", .type = COLUMN_SECONDS},
    {.name = "cpu_s", .heading = "CPU", .type = COLUMN_SECONDS},
    {.name = "wait_s", .heading = "waits", .type = COLUMN_SECONDS},
    {.name = "peak_bytes", .heading = "peak", .type = COLUMN_BYTES},
    {.name = "own_s", .heading = "own", .type = COLUMN_SECONDS},
    {.name = "communication_s", .heading = "communication", .type = COLUMN_SECONDS},
    {.name = "busy_wait_s", .heading = "busy wait", .type = COLUMN_SECONDS},
};

// The columns of the second table, which has a row for each NVTX range. An imbalance is how the members' own
// times in a range differ, and its excess is the slowest member's time less the median of the others.
static const struct column imbalance_columns[] = {
    {.name = "domain", .heading = "domain", .type = COLUMN_TEXT},
    {.name = "name", .heading = "range", .type = COLUMN_TEXT},
    {.name = "ranks", .type = COLUMN_COUNT},
    {.name = "min_s", .heading = "least", .type = COLUMN_SECONDS},
    {.name = "mean_s", .type = COLUMN_SECONDS},
    {.name = "typical_s", .heading = "typical", .type = COLUMN_SECONDS},
    {.name = "max_s", .heading = "most", .type = COLUMN_SECONDS},
    {.name = "excess_s", .heading = "excess", .type = COLUMN_SECONDS},
    {.name = "slowest_rank", .heading = "on rank", .type = COLUMN_NUMBER},
    {.name = "slowest_host", .heading = "host", .type = COLUMN_TEXT},
};

static void put_if(struct table *out, bool is_known, int64_t number)
{
    if (is_known)
        table_put_number(out, number);
    else
        table_put_absent(out);
}

// Each member's heap is followed over time as a series of its own, so that each has its own peak.
static uint32_t series_of(void *context, const struct event *allocation)
{
    const struct ranks *ranks = context;
    return ranks->of_process.at[ranks->selection->result->threads.at[allocation->thread].process];
}

static void keep_highest(void *context, struct level level)
{
    int64_t *peaks = context;
    peaks[level.series] = MAX(peaks[level.series], level.bytes);
}

static bool find_peaks(struct ranks *ranks, int64_t *peaks, struct error *err)
{
    SCOPED(levels_fini) struct levels levels = {0};
    if (!heap_read_levels(&levels, ranks->selection, series_of, ranks, err))
        return false;
    levels_seal(&levels, ranks->selection->result);
    levels_each(&levels, ranks->selection, keep_highest, peaks);
    return true;
}

static void put_imbalances(const struct ranks *ranks, struct table *out)
{
    table_add_columns(out, imbalance_columns, COUNT_OF(imbalance_columns));
    vec_each (imbalance, &ranks->imbalances) {
        const struct result_range *range = &ranks->selection->result->ranges.at[imbalance->range];
        const struct member *slowest = &ranks->members.at[imbalance->slowest];
        const int64_t numbers[] = {imbalance->count,      imbalance->min_ns, imbalance->mean_ns,
                                   imbalance->typical_ns, imbalance->max_ns, imbalance_excess_ns(imbalance)};
        if (!imbalance->range || !imbalance->max_ns || ranks->compared_count < 2)
            continue;
        table_add_row(out, 0, 0);
        table_put_text(out, range->domain);
        table_put_text(out, range->name);
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            table_put_number(out, numbers[i]);
        put_if(out, slowest->rank != RESULT_ABSENT, slowest->rank);
        table_put_text(out, slowest->host);
    }
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    const struct result *result = selection->result;
    if (selection->query->group_by)
        return error_wrong_call(
            err, "ranks has a row for each rank; try `plait report hotspots --group-by rank,KEY`");
    SCOPED(ranks_fini) struct ranks ranks = {0};
    ranks_find(&ranks, selection);
    SCOPED(drop_memory) int64_t *peaks = alloc_zeroed(ranks.members.count + 1, sizeof *peaks);
    if (!ranks_sum(&ranks, err) || (result->memory_interval && !find_peaks(&ranks, peaks, err)))
        return false;
    vec_each (member, &ranks.members) {
        table_add_row(out, 0, 0);
        put_if(out, member->rank != RESULT_ABSENT, member->rank);
        table_put_text(out, member->host);
        table_put_number(out, MAX(member->end_ns - member->start_ns, 0));
        table_put_number(out, member->cpu_ns);
        put_if(out, result->has_waits, member->wait_ns);
        put_if(out, result->memory_interval, peaks[member - ranks.members.at + 1]);
        table_put_number(out, member->own_ns);
        table_put_number(out, member->communication_ns);
        table_put_number(out, member->busy_wait_ns);
    }
    out->appendix_name = "ranges";
    out->appendix = NEW(struct table);
    put_imbalances(&ranks, out->appendix);
    return true;
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    (void)rows;
    const struct shown_column shown[] = {
        {.name = "rank", .style = STYLE_STRONG},
        {.name = "elapsed_s", .fit = FIT_RIGHT_OPTIONAL},
        {.name = "cpu_s"},
        {.name = "wait_s", .fit = FIT_RIGHT_OPTIONAL},
        {.name = "own_s"},
        {.name = "communication_s"},
        {.name = "busy_wait_s", .fit = FIT_RIGHT_OPTIONAL},
        {.name = "peak_bytes"},
        {.name = "host"},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static void choose_imbalance_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    (void)rows;
    const struct shown_column shown[] = {
        {.name = "excess_s", .style = STYLE_STRONG},
        {.name = "min_s", .fit = FIT_RIGHT_OPTIONAL},
        {.name = "typical_s"},
        {.name = "max_s"},
        {.name = "slowest_rank", .style = STYLE_STRONG},
        {.name = "slowest_host", .style = STYLE_FAINT, .fit = FIT_LEFT_OPTIONAL},
        {.name = "name", .style = STYLE_MARKER},
        {.name = "domain", .style = STYLE_FAINT},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 32,
    .noun = "rank",
    .footnote = "Own time is CPU and waits without communication, spinning and idling.",
};

static const struct layout imbalance_layout = {
    .choose_columns = choose_imbalance_columns,
    .usual_rows = 10,
    .noun = "range",
    .title = "Own time in each range",
};

const struct view ranks_view = {
    .name = "ranks",
    .summary = "the ranks of a job side by side, and how evenly they share each range",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
    .appendix_layout = &imbalance_layout,
};
