#include "web/api/cache.h"

#include "common/base/alloc.h"
#include "common/base/choice.h"
#include "common/base/units.h"
#include "output/report/diff.h"
#include "web/api/about.h"

enum { USUAL_ROWS = 200, MOST_ROWS = 100000, MOST_BINS = 4000, MOST_THREADS = 500, MOST_LANES = 500 };

struct cached_selection {
    buffer key; // the texts that the query borrows
    struct query query;
    struct selection selection;
};

static void drop_cached(struct cached_selection **kept)
{
    if (*kept) {
        selection_fini(&(*kept)->selection);
        query_fini(&(*kept)->query);
        vec_fini(&(*kept)->key);
    }
    free(MOVE(*kept));
}

static bool set_option(struct query *query, const char *name, const char *value, struct error *err)
{
    size_t mode = 0;
    if (strcmp(name, "filter") == 0)
        return query_add_filter(query, value, err);
    if (strcmp(name, "group-by") == 0)
        return query_add_groups(query, value, err);
    if (strcmp(name, "metric") == 0)
        return query_set_metric(query, value, err);
    if (strcmp(name, "frames") == 0) {
        bool is_known =
            choice_find(CHOICES(frames_mode_names, FRAMES_MODE_COUNT), "frames mode", value, &mode, err);
        query->frames = mode;
        return is_known;
    }
    query->no_inline |= strcmp(name, "no-inline") == 0;
    query->range_frames |= strcmp(name, "range-frames") == 0;
    query->time_span = strcmp(name, "time") == 0 ? value : query->time_span;
    return true;
}

static bool is_usual(const struct parameter *parameter)
{
    return strcmp(parameter->name, "metric") == 0 && strcmp(parameter->value, "cpu") == 0;
}

// The parameters that a selection depends on, in one order, each followed by a NUL.
static void make_key(const request_parameters *parameters, buffer *out)
{
    static const char *const names[] = {"filter",    "group-by",     "metric", "frames",
                                        "no-inline", "range-frames", "time"};
    buffer_add(out, "", 0);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        vec_each (parameter, parameters)
            if (strcmp(parameter->name, names[i]) == 0 && *parameter->value && !is_usual(parameter))
                buffer_printf(out, "%s%c%s%c", names[i], '\0', parameter->value, '\0');
}

static bool parse_key(const buffer *key, struct query *query, struct error *err)
{
    for (const char *name = key->at, *value; name < key->at + key->count; name = value + strlen(value) + 1)
        if (!set_option(query, name, value = name + strlen(name) + 1, err))
            return false;
    return true;
}

// Those that only the view depends on.
static bool set_view_options(struct query *query, const request_parameters *parameters, struct error *err)
{
    static const char *const anchors[ANCHOR_COUNT] = {"root", "leaf", "anywhere"};
    const char *node = request_get(parameters, "node"), *anchor = request_get(parameters, "anchor"),
               *bin = request_get(parameters, "bin");
    query->function = request_get(parameters, "function");
    query->file = request_get(parameters, "file");
    query->through = request_get(parameters, "through");
    query->through_file = request_get(parameters, "through-file");
    query->range = request_get(parameters, "range");
    query->sort = request_get(parameters, "sort");
    query->skips_ranges = request_get(parameters, "skip-ranges") != NULL;
    query->node = node ? strtoull(node, NULL, 16) : 0;
    query->bin_ns = query->levels = query->slowest = 0;
    size_t index = 0;
    bool is_known = !anchor || choice_find(CHOICES(anchors, ANCHOR_COUNT), "anchor", anchor, &index, err);
    query->anchor = index;
    return is_known && request_get_count(parameters, "levels", INT32_MAX, &query->levels, err) &&
           request_get_count(parameters, "slowest", INT32_MAX, &query->slowest, err) &&
           (!bin || units_parse_time(bin, &query->bin_ns, err));
}

// Leaves it as the first of those kept. `view` may be NULL.
static bool find_selection(struct result_cache *cache, const struct view *view,
                           const request_parameters *parameters, struct error *err)
{
    SCOPED(drop_cached) struct cached_selection *wanted = NEW(struct cached_selection);
    make_key(parameters, &wanted->key);
    if (!parse_key(&wanted->key, &wanted->query, err) || !set_view_options(&wanted->query, parameters, err) ||
        (view && !view_fit_query(view, &wanted->query, err)))
        return false;
    wanted->query.shown_stacks = &cache->shown_stacks;
    wanted->query.skips_sums = !view || (view->options & TAKES_BIN && request_get(parameters, "skip-sums"));
    size_t place = 0;
    for (; place < CACHED_SELECTIONS - 1; place++) {
        const struct cached_selection *kept = cache->selections[place];
        if (kept && kept->query.metric == wanted->query.metric &&
            kept->query.skips_sums == wanted->query.skips_sums && kept->key.count == wanted->key.count &&
            memcmp(kept->key.at, wanted->key.at, kept->key.count) == 0)
            break;
    }
    if (place == CACHED_SELECTIONS - 1) {
        if (!selection_init(&wanted->selection, cache->result, &wanted->query, err))
            return false;
        drop_cached(&cache->selections[place]);
        cache->selections[place] = MOVE(wanted);
    }
    struct cached_selection *found = cache->selections[place];
    for (; place > 0; place--)
        cache->selections[place] = cache->selections[place - 1];
    cache->selections[0] = found;
    return set_view_options(&found->query, parameters, err);
}

static bool answer_tracks(struct result_cache *cache, const request_parameters *parameters, buffer *out,
                          struct error *err)
{
    struct timeline_window window = {.bins = 600, .most_threads = 40, .most_lanes = 12};
    if (!query_time_span(&(struct query){.time_span = request_get(parameters, "window")}, 0, &window.from_ns,
                         &window.to_ns, err) ||
        !request_get_count(parameters, "bins", MOST_BINS, &window.bins, err) ||
        !request_get_count(parameters, "threads", MOST_THREADS, &window.most_threads, err) ||
        !request_get_count(parameters, "lanes", MOST_LANES, &window.most_lanes, err) ||
        !find_selection(cache, NULL, parameters, err))
        return false;
    window.to_ns = MIN(window.to_ns, cache->result->elapsed_ns);
    window.from_ns = MIN(window.from_ns, window.to_ns);
    return timeline_write(&cache->timeline, &cache->selections[0]->selection, window, out, err);
}

const struct view *cache_find_view(const char *name, struct error *err)
{
    static const struct view *const viewer_only[] = {&durations_view, &matches_view};
    for (size_t i = 0; i < COUNT_OF(viewer_only); i++)
        if (strcmp(name, viewer_only[i]->name) == 0)
            return viewer_only[i];
    return view_find(name, err);
}

bool cache_answer(struct result_cache *cache, const char *view, const request_parameters *parameters,
                  buffer *out, struct error *err)
{
    static const struct format json = {"json", json_write};
    if (strcmp(view, "about") == 0) {
        about_write(cache->result, out);
        return true;
    }
    if (strcmp(view, "tracks") == 0)
        return answer_tracks(cache, parameters, out, err);

    struct report report = {.view = cache_find_view(view, err),
                            .limit = USUAL_ROWS,
                            .for_viewer = true,
                            .lists_columns = request_get(parameters, "columns") != NULL};
    if (!report.view || !request_get_count(parameters, "limit", MOST_ROWS, &report.limit, err) ||
        !find_selection(cache, report.view, parameters, err))
        return false;
    report.selection = &cache->selections[0]->selection;
    return report_write(report, &json, out, err);
}

bool cache_compare(struct result_cache *base, struct result_cache *cache,
                   const request_parameters *parameters, buffer *out, struct error *err)
{
    static const struct view diff_options = {.name = "diff"}; // it takes none of the options of single views
    SCOPED(comparison_fini)
    struct comparison comparison = {.aspects = request_get(parameters, "tree") ? 1U << BY_TREE : 0};
    struct diff_report diff = {.report = {.limit = USUAL_ROWS, .for_viewer = true},
                               .comparison = &comparison};
    if (!request_get_count(parameters, "limit", MOST_ROWS, &diff.report.limit, err) ||
        !find_selection(base, &diff_options, parameters, err) ||
        !find_selection(cache, &diff_options, parameters, err))
        return false;
    comparison.sides[BASE] = &base->selections[0]->selection;
    comparison.sides[NEW] = &cache->selections[0]->selection;
    if (!comparison_make(&comparison, err))
        return false;
    size_t kept = 0;
    vec_each (change, &comparison.changes)
        if (change->is_significant || change->key.aspect == BY_TREE)
            comparison.changes.at[kept++] = *change;
    comparison.changes.count = kept;
    diff_write_json(&diff, out);
    return true;
}

void cache_fini(struct result_cache *cache)
{
    for (size_t place = 0; place < CACHED_SELECTIONS; place++)
        drop_cached(&cache->selections[place]);
    timeline_index_fini(&cache->timeline);
    shown_stacks_fini(&cache->shown_stacks);
}
