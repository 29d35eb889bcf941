#include "output/vtune/metrics.h"

const struct cost_column cost_columns[COST_METRIC_COUNT] = {
    [COST_CPU] = {"CPU Time", SHEET_SECONDS},
    [COST_EFFECTIVE] = {"CPU Time:Effective Time", SHEET_SECONDS},
    [COST_SPIN] = {"CPU Time:Spin Time", SHEET_SECONDS},
    [COST_OVERHEAD] = {"CPU Time:Overhead Time", SHEET_SECONDS},
    [COST_WAIT] = {"Wait Time", SHEET_SECONDS},
    [COST_WAIT_COUNT] = {"Wait Count", SHEET_COUNT},
    [COST_DELTA] = {"Allocation/Deallocation Delta", SHEET_BYTES},
    [COST_ALLOCATED] = {"Allocation Size", SHEET_BYTES},
    [COST_FREED] = {"Deallocation Size", SHEET_BYTES},
    [COST_ALLOCATIONS] = {"Allocations", SHEET_COUNT},
    [COST_RANGE_TIME] = {"Task Time", SHEET_SECONDS},
    [COST_RANGE_COUNT] = {"Task Count", SHEET_COUNT},
    [COST_POOR_WAIT] = {"Wait Time with poor CPU Utilization", SHEET_SECONDS},
    [COST_SPIN_AND_OVERHEAD] = {"Spin and Overhead Time", SHEET_SECONDS},
};

static unsigned metrics_between(enum cost_metric first, enum cost_metric last)
{
    return (2U << last) - (1U << first);
}

unsigned metrics_of_result(const struct result *result)
{
    unsigned metrics = 0;
    // `memory_interval` is 0 unless allocations were recorded.
    if (!result->memory_interval || result->has_waits)
        metrics |= metrics_between(COST_CPU, COST_OVERHEAD);
    if (result->has_waits)
        metrics |= metrics_between(COST_WAIT, COST_WAIT_COUNT);
    if (result->memory_interval)
        metrics |= metrics_between(COST_DELTA, COST_ALLOCATIONS);
    return metrics;
}

enum cost_metric metrics_main(unsigned metrics)
{
    return metrics & 1U << COST_CPU ? COST_CPU : COST_ALLOCATED;
}

void metrics_add_columns(struct sheet *sheet, unsigned metrics, const char *suffix, bool as_shares)
{
    for (enum cost_metric metric = 0; metric < COST_METRIC_COUNT; metric++) {
        if (!(metrics & 1U << metric))
            continue;
        const struct cost_column *column = &cost_columns[metric];
        enum sheet_type type = as_shares && column->type == SHEET_SECONDS ? SHEET_PERCENT : column->type;
        sheet_add_column(sheet, sheet_text(sheet, "%s%s", column->title, suffix), type);
    }
}

void metrics_put(struct sheet *sheet, unsigned metrics, const struct cost *cost, const struct cost *whole)
{
    for (enum cost_metric metric = 0; metric < COST_METRIC_COUNT; metric++) {
        if (!(metrics & 1U << metric))
            continue;
        bool is_part_of_cpu = metric <= COST_OVERHEAD;
        if (whole && cost_columns[metric].type == SHEET_SECONDS)
            sheet_put_share(sheet, cost->of[metric], whole->of[is_part_of_cpu ? COST_CPU : metric]);
        else
            table_put_number(&sheet->table, cost->of[metric]);
    }
}
