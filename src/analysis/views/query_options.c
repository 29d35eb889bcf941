#include "analysis/views/query_options.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/units.h"

static bool set_frames(struct query *query, const char *value, struct error *err)
{
    size_t mode;
    if (!choice_find(CHOICES(frames_mode_names, FRAMES_MODE_COUNT), "frames mode", value, &mode, err))
        return false;
    query->frames = mode;
    return true;
}

static bool set_no_inline(struct query *query, const char *value, struct error *err)
{
    (void)value, (void)err;
    query->no_inline = true;
    return true;
}

static bool set_range_frames(struct query *query, const char *value, struct error *err)
{
    (void)value, (void)err;
    query->range_frames = true;
    return true;
}

static bool set_time(struct query *query, const char *value, struct error *err)
{
    (void)err;
    query->time_span = value;
    return true;
}

static bool set_from(struct query *query, const char *value, struct error *err)
{
    (void)err;
    query->from = value;
    return true;
}

static bool set_to(struct query *query, const char *value, struct error *err)
{
    (void)err;
    query->to = value;
    return true;
}

static bool set_sort(struct query *query, const char *value, struct error *err)
{
    (void)err;
    query->sort = value;
    return true;
}

static bool set_function(struct query *query, const char *value, struct error *err)
{
    (void)err;
    query->function = value;
    return true;
}

static bool set_file(struct query *query, const char *value, struct error *err)
{
    (void)err;
    query->file = value;
    return true;
}

static bool set_range(struct query *query, const char *value, struct error *err)
{
    (void)err;
    query->range = value;
    return true;
}

static bool set_bin(struct query *query, const char *value, struct error *err)
{
    if (!units_parse_time(value, &query->bin_ns, err))
        return false;
    return query->bin_ns >= MICROSECOND || error_wrong_call(err, "--bin must be at least 1us");
}

static bool set_slowest(struct query *query, const char *value, struct error *err)
{
    return units_parse_count(value, "--slowest", 1, &query->slowest, err);
}

static bool set_slower_than(struct query *query, const char *value, struct error *err)
{
    if (!units_parse_time(value, &query->slower_than_ns, err))
        return false;
    return query->slower_than_ns > 0 || error_wrong_call(err, "--slower-than must be more than 0");
}

const struct query_option query_options[] = {
    {"filter", true, query_add_filter},
    {"group-by", true, query_add_groups},
    {"metric", true, query_set_metric},
    {"frames", true, set_frames},
    {"no-inline", true, set_no_inline},
    {"range-frames", true, set_range_frames},
    {"time", true, set_time},
    {"from", true, set_from},
    {"to", true, set_to},
    {"sort", false, set_sort},
    {"function", false, set_function},
    {"file", false, set_file},
    {"range", false, set_range},
    {"bin", false, set_bin},
    {"slowest", false, set_slowest},
    {"slower-than", false, set_slower_than},
};
const size_t query_option_count = COUNT_OF(query_options);

const struct query_option *query_option_find(const char *name)
{
    for (size_t i = 0; i < query_option_count; i++)
        if (strcmp(query_options[i].name, name) == 0)
            return &query_options[i];
    return NULL;
}

void query_clear_view_options(struct query *query)
{
    query->sort = query->function = query->file = query->range = NULL;
    query->bin_ns = query->slowest = query->slower_than_ns = 0;
}
