#include "analysis/engine/query.h"

#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "store/events/task_wait/task_wait.h"

const char *const key_names[KEY_COUNT] = {"function", "module", "file",    "line",    "package", "kind",
                                          "thread",   "tid",    "process", "pid",     "rank",    "host",
                                          "range",    "domain", "during",  "payload", "task"};
const char *const frames_mode_names[FRAMES_MODE_COUNT] = {"mixed",         "python", "user",
                                                          "user-plus-one", "native", "all"};
const char *const metric_names[METRIC_COUNT] = {
    "cpu", "wall", "wait",  "allocated", "peak",      "live",     "touched", "heap",
    "rss", "pss",  "files", "shared",    "untouched", "reserved", "copied",  "counter:NAME"};
const char *const frame_kind_names[FRAME_KIND_COUNT] = {"python", "native", "jit", "marker"};

const char *const wait_kind_names[WAIT_KIND_COUNT] = {"gil", "lock", "io", "sleep"};
const char *const task_wait_kind_names[TASK_WAIT_KIND_COUNT] = {"await", "loop"};

static bool find_key(const char *text, size_t length, size_t *key, struct error *err)
{
    SCOPED(drop_memory) char *name = alloc_copy(text, length);
    return choice_find(CHOICES(key_names, KEY_COUNT), "key", name, key, err);
}

static bool check_pattern(enum key key, const char *pattern, struct error *err)
{
    size_t kind;
    if (key == KEY_KIND && !strpbrk(pattern, "*?"))
        return choice_find(CHOICES(frame_kind_names, FRAME_KIND_COUNT), "kind", pattern, &kind, err);
    bool is_numeric = key == KEY_LINE || key == KEY_TID || key == KEY_PID || key == KEY_RANK;
    if (is_numeric && pattern[strspn(pattern, "0123456789*?")])
        return error_wrong_call(err, "the filter on %s needs a number, not '%s'", key_names[key], pattern);
    return true;
}

bool query_add_filter(struct query *query, const char *text, struct error *err)
{
    const char *equals = strchr(text, '=');
    if (!equals)
        return error_wrong_call(err, "the filter '%s' needs the form KEY=VALUE or KEY!=VALUE", text);
    bool negated = equals > text && equals[-1] == '!';
    size_t key_length = (size_t)(equals - text) - (negated ? 1 : 0);
    const char *pattern = equals + 1;
    size_t key;
    if (!find_key(text, key_length, &key, err) || !check_pattern(key, pattern, err))
        return false;
    vec_push(&query->filters, {key, negated, pattern});
    return true;
}

bool query_add_groups(struct query *query, const char *text, struct error *err)
{
    for (;; text++) {
        size_t length = strcspn(text, ",");
        size_t key;
        if (!find_key(text, length, &key, err))
            return false;
        query->group_by |= 1U << key;
        text += length;
        if (!*text)
            return true;
    }
}

bool query_set_metric(struct query *query, const char *text, struct error *err)
{
    size_t index = METRIC_COUNTER;
    query->counter = text_starts_with(text, "counter:") ? strchr(text, ':') + 1 : NULL;
    if (!query->counter && !choice_find(CHOICES(metric_names, METRIC_COUNT), "metric", text, &index, err))
        return false;
    query->metric = index;
    return true;
}

unsigned query_filtered_keys(const struct query *query)
{
    unsigned keys = 0;
    vec_each (filter, &query->filters)
        keys |= 1U << filter->key;
    return keys;
}

// One end of FROM:TO. It may be empty, and may have a unit.
static bool parse_end(const char *text, size_t length, int64_t *time_ns)
{
    if (length == 0)
        return true;
    struct error ignored;
    bool lacks_unit = strspn(text, "0123456789.") >= length;
    SCOPED(drop_memory) char *with_unit = alloc_printf("%.*s%s", (int)length, text, lacks_unit ? "s" : "");
    return units_parse_time(with_unit, time_ns, &ignored);
}

static bool parse_span(const char *span, int64_t *from_ns, int64_t *to_ns)
{
    const char *colon = strchr(span, ':');
    return colon && parse_end(span, (size_t)(colon - span), from_ns) &&
           parse_end(colon + 1, strlen(colon + 1), to_ns);
}

// --from or --to, which may be NULL.
static bool parse_clock_end(const char *text, int64_t start_unix_ns, int64_t *time_ns, struct error *err)
{
    if (!text)
        return true;
    int64_t unix_ns;
    if (!units_parse_clock_time(text, start_unix_ns, &unix_ns, err))
        return false;
    *time_ns = unix_ns - start_unix_ns;
    return true;
}

bool query_time_span(const struct query *query, int64_t start_unix_ns, int64_t *from_ns, int64_t *to_ns,
                     struct error *err)
{
    *from_ns = 0;
    *to_ns = INT64_MAX;
    int64_t clock_from_ns = 0, clock_to_ns = INT64_MAX;
    const char *span = query->time_span;
    if (span && !parse_span(span, from_ns, to_ns))
        return error_wrong_call(err, "--time needs FROM:TO in seconds, such as 2:10.5 or 30:, not '%s'",
                                span);
    if (!parse_clock_end(query->from, start_unix_ns, &clock_from_ns, err) ||
        !parse_clock_end(query->to, start_unix_ns, &clock_to_ns, err))
        return false;
    if (*from_ns > *to_ns || (query->from && clock_from_ns > clock_to_ns))
        return error_wrong_call(err, "the time span ends before it begins");
    *from_ns = MAX(*from_ns, clock_from_ns);
    *to_ns = MAX(*from_ns, MIN(*to_ns, clock_to_ns));
    return true;
}

void query_fini(struct query *query)
{
    vec_fini(&query->filters);
    vec_fini(&query->custom_filters);
}

bool query_path_matches(const char *pattern, const char *path)
{
    if (text_starts_with(pattern, "./"))
        pattern += 2;
    while (!text_matches(pattern, path)) {
        const char *slash = strchr(path, '/');
        if (!slash)
            return false;
        path = slash + 1;
    }
    return true;
}
