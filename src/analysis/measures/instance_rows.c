#include "analysis/measures/instance_rows.h"

void instance_add_columns(struct table *table)
{
    static const struct column columns[] = {
        {.name = "domain", .heading = "domain", .type = COLUMN_TEXT},
        {.name = "name", .heading = "range", .type = COLUMN_TEXT},
        {.name = "style", .type = COLUMN_TEXT},
        {.name = "category", .heading = "category", .type = COLUMN_TEXT},
        {.name = "color", .type = COLUMN_NUMBER},
        {.name = "payload", .heading = "payload", .type = COLUMN_TEXT},
        {.name = "pid", .type = COLUMN_NUMBER},
        {.name = "tid", .type = COLUMN_NUMBER},
        {.name = "depth", .type = COLUMN_NUMBER},
        {.name = "start_s", .heading = "start", .type = COLUMN_MOMENT},
        {.name = "end_s", .type = COLUMN_MOMENT},
        {.name = "duration_s", .heading = "took", .type = COLUMN_SECONDS},
        {.name = "thread", .heading = "thread", .type = COLUMN_TEXT},
        {.name = "unfinished", .type = COLUMN_TEXT},
    };
    table_add_columns(table, columns, COUNT_OF(columns));
}

static void put_category(struct table *table, struct result *result, const struct result_label *label)
{
    if (label->category_name)
        table_put_text(table, label->category_name);
    else if (label->category)
        table_put_json(table, result_payload(result, PAYLOAD_UNSIGNED, label->category));
    else
        table_put_absent(table);
}

void instance_add_row(struct table *table, struct result *result, const struct range_event *instance)
{
    static const char *const styles[RANGE_STYLE_COUNT] = RANGE_STYLE_NAMES;
    const struct result_label *label = &result->labels.at[instance->label];
    const struct result_thread *thread = &result->threads.at[instance->thread];
    table_add_row(table, 0, 0);
    table_put_text(table, result->ranges.at[label->range].domain);
    table_put_text(table, result->ranges.at[label->range].name);
    table_put_text(table, styles[instance->style]);
    put_category(table, result, label);
    if (label->color == RESULT_ABSENT)
        table_put_absent(table);
    else
        table_put_number(table, label->color);
    if (instance->payload_type)
        table_put_json(table, result_payload(result, instance->payload_type, instance->payload));
    else
        table_put_absent(table);
    table_put_number(table, result->processes.at[thread->process].pid);
    table_put_number(table, thread->tid);
    table_put_number(table, instance->depth);
    table_put_number(table, instance->time_ns);
    table_put_number(table, instance->time_ns + instance->duration_ns);
    table_put_number(table, instance->duration_ns);
    table_put_text(table, thread->name);
    table_put_json(table, instance->unfinished ? "true" : "false");
}

int instance_compare_starts(const void *left, const void *right)
{
    const struct range_event *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return COMPARE(a->time_ns, b->time_ns);
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->depth, b->depth);
}

int instance_compare_durations(const void *left, const void *right)
{
    const struct range_event *a = left, *b = right;
    return a->duration_ns != b->duration_ns ? COMPARE(b->duration_ns, a->duration_ns)
                                            : instance_compare_starts(a, b);
}
