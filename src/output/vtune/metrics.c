#include "output/vtune/metrics.h"

const struct cost_column cost_columns[COST_METRIC_COUNT] = {
    {"CPU Time", SHEET_SECONDS},
    {"CPU Time:Effective Time", SHEET_SECONDS},
    {"CPU Time:Spin Time", SHEET_SECONDS},
    {"CPU Time:Overhead Time", SHEET_SECONDS},
    {"Wait Time", SHEET_SECONDS},
    {"Wait Count", SHEET_COUNT},
    {"Allocation/Deallocation Delta", SHEET_BYTES},
    {"Allocation Size", SHEET_BYTES},
    {"Deallocation Size", SHEET_BYTES},
    {"Allocations", SHEET_COUNT},
    {"Task Time", SHEET_SECONDS},
    {"Task Count", SHEET_COUNT},
    {"Wait Time with poor CPU Utilization", SHEET_SECONDS},
    {"Spin and Overhead Time", SHEET_SECONDS},
};

static unsigned metrics_between(enum cost_metric first, enum cost_metric last)
{
    return (2U << last) - (1U << first);
}

unsigned metrics_of_result(const struct result *result)
{
    unsigned metrics = 0;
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
    for (size_t i = 0; i < COST_METRIC_COUNT; i++)
        if (metrics & 1U << i)
            sheet_add_column(sheet, sheet_text(sheet, "%s%s", cost_columns[i].title, suffix),
                             as_shares && cost_columns[i].type == SHEET_SECONDS ? SHEET_PERCENT
                                                                                : cost_columns[i].type);
}

void metrics_put(struct sheet *sheet, unsigned metrics, const struct cost *cost, const struct cost *whole)
{
    for (size_t i = 0; i < COST_METRIC_COUNT; i++) {
        if (metrics & 1U << i && whole && cost_columns[i].type == SHEET_SECONDS)
            sheet_put_share(sheet, cost->of[i], whole->of[i <= COST_OVERHEAD ? COST_CPU : i]);
        else if (metrics & 1U << i)
            table_put_number(&sheet->table, cost->of[i]);
    }
}
