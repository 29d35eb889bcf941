// A histogram, for the web viewer, of how long the finished instances (single runs) of an NVTX range took.
// Its bins grow by a constant factor.
#include <math.h>

#include "analysis/measures/durations.h"
#include "analysis/views/views.h"
#include "common/base/alloc.h"
#include "common/base/text.h"

static const struct view_column columns[] = {
    {.name = "from_s", .heading = "from", .type = COLUMN_SECONDS},
    {.name = "to_s", .heading = "to", .type = COLUMN_SECONDS},
    {.name = "count", .heading = "count", .type = COLUMN_COUNT},
};

enum { BINS = 40 };

struct gathering {
    const struct result *result;
    const bool *chosen;
    struct durations durations;
    int64_t least_ns, most_ns;
};

static void gather(void *context, const struct range_event *instance, int64_t count)
{
    struct gathering *gathering = context;
    if (instance->style == RANGE_MARK || instance->unfinished ||
        !gathering->chosen[result_range_of(gathering->result, instance)])
        return;
    durations_add(&gathering->durations, instance->duration_ns, count);
    gathering->least_ns = MIN(gathering->least_ns, instance->duration_ns);
    gathering->most_ns = MAX(gathering->most_ns, instance->duration_ns);
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    const struct result *result = selection->result;
    if (!selection->query->range)
        return error_wrong_call(err, "durations needs a range");
    SCOPED(drop_memory) bool *chosen = alloc_zeroed(result->ranges.count, sizeof *chosen);
    for (size_t i = 1; i < result->ranges.count; i++)
        chosen[i] = text_matches_range(selection->query->range, result->ranges.at[i].domain,
                                       result->ranges.at[i].name);
    struct gathering gathering = {.result = result, .chosen = chosen, .least_ns = INT64_MAX};
    bool scanned = selection_scan_like_ranges(
        selection, (struct like_ranges_visitor){gather, NULL, &gathering, chosen}, err);

    int64_t edges_ns[BINS + 1] = {gathering.least_ns}, counts[BINS] = {0};
    double least = (double)MAX(gathering.least_ns, 1),
           factor = pow((double)(gathering.most_ns + 1) / least, 1.0 / BINS);
    for (int bin = 1; bin <= BINS && gathering.durations.count; bin++)
        edges_ns[bin] = bin == BINS ? MAX(gathering.most_ns + 1, edges_ns[bin - 1] + 1)
                                    : MAX(llround(least * pow(factor, bin)), edges_ns[bin - 1] + 1);
    vec_each (duration, &gathering.durations.distinct) {
        int bin = 0;
        for (int step = 32; step > 0; step /= 2)
            bin += bin + step < BINS && edges_ns[bin + step] <= duration->ns ? step : 0;
        counts[bin] += duration->count;
    }

    for (int bin = 0; bin < BINS && gathering.durations.count; bin++) {
        table_add_row(out, 0, 0);
        table_put_number(out, edges_ns[bin]);
        table_put_number(out, edges_ns[bin + 1]);
        table_put_number(out, counts[bin]);
    }
    durations_fini(&gathering.durations);
    return scanned;
}

const struct view durations_view = {
    .name = "durations",
    .summary = "how many instances of --range took how long",
    .options = TAKES_RANGE,
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .reads_ranges = true,
};
