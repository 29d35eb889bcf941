#include "analysis/measures/ranks.h"
#include "analysis/measures/heap.h"
#include "analysis/views/views.h"
#include "common/base/alloc.h"

static void put_if(struct table *out, bool is_known, int64_t number)
{
    if (is_known)
        table_put_number(out, number);
    else
        table_put_absent(out);
}

static uint32_t series_of(void *context, const struct event *birth)
{
    const struct ranks *ranks = context;
    return ranks->of_process.at[ranks->selection->result->threads.at[birth->thread].process];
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
    static const struct column columns[] = {
        {"domain", COLUMN_TEXT, false},         {"name", COLUMN_TEXT, false},
        {"ranks", COLUMN_COUNT, false},         {"min_s", COLUMN_SECONDS, false},
        {"mean_s", COLUMN_SECONDS, false},      {"typical_s", COLUMN_SECONDS, false},
        {"max_s", COLUMN_SECONDS, false},       {"excess_s", COLUMN_SECONDS, false},
        {"slowest_rank", COLUMN_NUMBER, false}, {"slowest_host", COLUMN_TEXT, false},
    };
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        vec_push(&out->columns, columns[i]);
    vec_each (imbalance, &ranks->imbalances) {
        const struct result_range *range = &ranks->selection->result->ranges.at[imbalance->range];
        const struct member *slowest = &ranks->members.at[imbalance->slowest];
        const int64_t numbers[] = {imbalance->count,      imbalance->min_ns, imbalance->mean_ns,
                                   imbalance->typical_ns, imbalance->max_ns, imbalance_excess_ns(imbalance)};
        if (!imbalance->range || !imbalance->max_ns || ranks->competitors < 2)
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

bool view_ranks(struct selection *selection, struct table *out, struct error *err)
{
    static const struct column columns[] = {
        {"rank", COLUMN_NUMBER, false},         {"host", COLUMN_TEXT, false},
        {"elapsed_s", COLUMN_SECONDS, false},   {"cpu_s", COLUMN_SECONDS, false},
        {"wait_s", COLUMN_SECONDS, false},      {"peak_bytes", COLUMN_BYTES, false},
        {"own_s", COLUMN_SECONDS, false},       {"communication_s", COLUMN_SECONDS, false},
        {"busy_wait_s", COLUMN_SECONDS, false},
    };
    const struct result *result = selection->result;
    if (selection->query->group_by)
        return error_wrong_call(
            err, "ranks has a row for each rank; try `plait report hotspots --group-by rank,KEY`");
    SCOPED(ranks_fini) struct ranks ranks = {0};
    ranks_find(&ranks, selection);
    SCOPED(drop_memory) int64_t *peaks = alloc_zeroed(ranks.members.count + 1, sizeof *peaks);
    if (!ranks_sum(&ranks, err) || (result->memory_interval && !find_peaks(&ranks, peaks, err)))
        return false;
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        vec_push(&out->columns, columns[i]);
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
    put_imbalances(&ranks, out->appendix = NEW(struct table));
    return true;
}
