#include "web/api/cache.h"

#include "analysis/views/query_options.h"
#include "common/base/alloc.h"
#include "common/base/choice.h"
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

static bool is_default(const struct parameter *parameter)
{
    bool is_default_metric = strcmp(parameter->name, "metric") == 0 && strcmp(parameter->value, "cpu") == 0;
    return !*parameter->value || is_default_metric;
}

// The key holds the names and values that a selection depends on, in a fixed order, each followed by a NUL.
static void make_key(const request_parameters *parameters, buffer *out)
{
    buffer_add(out, "", 0);
    for (size_t i = 0; i < query_option_count; i++) {
        const struct query_option *option = &query_options[i];
        if (!option->shapes_selection)
            continue;
        vec_each (parameter, parameters)
            if (strcmp(parameter->name, option->name) == 0 && !is_default(parameter))
                buffer_printf(out, "%s%c%s%c", option->name, '\0', parameter->value, '\0');
    }
}

static bool set_selection_options(struct query *query, const buffer *key, struct error *err)
{
    const char *name = key->at;
    while (name < key->at + key->count) {
        const char *value = name + strlen(name) + 1;
        if (!query_option_find(name)->set(query, value, err))
            return false;
        name = value + strlen(value) + 1;
    }
    return true;
}

// Sets the options that only the page has, with which it fetches a little at a time. `node` is the hash of a
// tree's node, `anchor` says at which end of the stacks that tree begins, and `levels` limits its depth.
// `through` keeps the stacks that pass through a function.
static bool set_page_options(struct query *query, const request_parameters *parameters, struct error *err)
{
    static const char *const anchors[ANCHOR_COUNT] = {"root", "leaf", "anywhere"};
    const char *node = request_get(parameters, "node");
    const char *anchor_name = request_get(parameters, "anchor");
    size_t anchor = ANCHOR_ROOT;
    if (anchor_name && !choice_find(CHOICES(anchors, ANCHOR_COUNT), "anchor", anchor_name, &anchor, err))
        return false;
    query->anchor = anchor;
    query->node = node ? strtoull(node, NULL, 16) : 0;
    query->through = request_get(parameters, "through");
    query->through_file = request_get(parameters, "through-file");
    query->skips_ranges = request_get(parameters, "skip-ranges") != NULL;
    query->levels = 0;
    return request_get_count(parameters, "levels", INT32_MAX, &query->levels, err);
}

// Sets all that may differ between requests which share a selection.
static bool set_view_options(struct query *query, const request_parameters *parameters, struct error *err)
{
    query_clear_view_options(query);
    for (size_t i = 0; i < query_option_count; i++) {
        const struct query_option *option = &query_options[i];
        const char *value = request_get(parameters, option->name);
        if (!option->shapes_selection && value && !option->set(query, value, err))
            return false;
    }
    return set_page_options(query, parameters, err);
}

static bool is_same_selection(const struct cached_selection *a, const struct cached_selection *b)
{
    return a->query.metric == b->query.metric && a->query.skips_sums == b->query.skips_sums &&
           a->query.skips_task_waits == b->query.skips_task_waits && a->key.count == b->key.count &&
           memcmp(a->key.at, b->key.at, a->key.count) == 0;
}

// Stands for a comparison, which takes none of the options of single views.
static const struct view diff_options = {.name = "diff"};

// Finds or makes the selection for a request, and moves it to the front of the cache. `view` may be NULL.
static bool find_selection(struct result_cache *cache, const struct view *view,
                           const request_parameters *parameters, struct error *err)
{
    SCOPED(drop_cached) struct cached_selection *wanted = NEW(struct cached_selection);
    make_key(parameters, &wanted->key);
    if (!set_selection_options(&wanted->query, &wanted->key, err) ||
        !set_view_options(&wanted->query, parameters, err))
        return false;
    if (view && !view_fit_query(view, &wanted->query, err))
        return false;
    wanted->query.shown_stacks = &cache->shown_stacks;
    // A view over time reads the events itself, so the page may spare it the sums by stack.
    wanted->query.skips_sums = !view || (view->options & TAKES_BIN && request_get(parameters, "skip-sums"));
    wanted->query.skips_task_waits = view == &diff_options;

    const size_t last = CACHED_SELECTIONS - 1;
    size_t place = 0;
    while (place < last && !(cache->selections[place] && is_same_selection(cache->selections[place], wanted)))
        place++;
    if (place == last) {
        if (!selection_init(&wanted->selection, cache->result, &wanted->query, err))
            return false;
        drop_cached(&cache->selections[last]);
        cache->selections[last] = MOVE(wanted);
    }
    struct cached_selection *found = cache->selections[place];
    for (; place > 0; place--)
        cache->selections[place] = cache->selections[place - 1];
    cache->selections[0] = found;
    return set_view_options(&found->query, parameters, err);
}

// Answers with the timeline's tracks, one for each thread. A lane is one line of NVTX ranges within a track.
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
