#include "web/api/desk.h"

#include "common/base/alloc.h"
#include "common/base/choice.h"
#include "common/base/units.h"
#include "output/report/diff.h"
#include "web/api/about.h"

enum { USUAL_ROWS = 200, MOST_ROWS = 100000, MOST_BINS = 4000, MOST_THREADS = 500, MOST_LANES = 500 };

struct kept_selection {
    buffer key; // the texts that the query borrows
    struct query query;
    struct selection selection;
};

static void drop_kept(struct kept_selection **kept)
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
static void make_key(const question *asked, buffer *out)
{
    static const char *const names[] = {"filter",    "group-by",     "metric", "frames",
                                        "no-inline", "range-frames", "time"};
    buffer_add(out, "", 0);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        vec_each (parameter, asked)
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
static bool set_view_options(struct query *query, const question *asked, struct error *err)
{
    static const char *const anchors[ANCHOR_COUNT] = {"root", "leaf", "anywhere"};
    const char *node = question_get(asked, "node"), *anchor = question_get(asked, "anchor"),
               *bin = question_get(asked, "bin");
    query->function = question_get(asked, "function");
    query->file = question_get(asked, "file");
    query->through = question_get(asked, "through");
    query->through_file = question_get(asked, "through-file");
    query->range = question_get(asked, "range");
    query->sort = question_get(asked, "sort");
    query->skips_ranges = question_get(asked, "skip-ranges") != NULL;
    query->node = node ? strtoull(node, NULL, 16) : 0;
    query->bin_ns = query->levels = query->slowest = 0;
    size_t index = 0;
    bool is_known = !anchor || choice_find(CHOICES(anchors, ANCHOR_COUNT), "anchor", anchor, &index, err);
    query->anchor = index;
    return is_known && question_get_count(asked, "levels", INT32_MAX, &query->levels, err) &&
           question_get_count(asked, "slowest", INT32_MAX, &query->slowest, err) &&
           (!bin || units_parse_time(bin, &query->bin_ns, err));
}

// Leaves it as the first of those kept. `view` may be NULL.
static bool find_selection(struct desk *desk, const struct view *view, const question *asked,
                           struct error *err)
{
    SCOPED(drop_kept) struct kept_selection *wanted = NEW(struct kept_selection);
    make_key(asked, &wanted->key);
    if (!parse_key(&wanted->key, &wanted->query, err) || !set_view_options(&wanted->query, asked, err) ||
        (view && !view_fit_query(view, &wanted->query, err)))
        return false;
    wanted->query.shown_stacks = &desk->shown_stacks;
    wanted->query.skips_sums = !view || (view->options & TAKES_BIN && question_get(asked, "skip-sums"));
    size_t place = 0;
    for (; place < DESK_SELECTIONS - 1; place++) {
        const struct kept_selection *kept = desk->kept[place];
        if (kept && kept->query.metric == wanted->query.metric &&
            kept->query.skips_sums == wanted->query.skips_sums && kept->key.count == wanted->key.count &&
            memcmp(kept->key.at, wanted->key.at, kept->key.count) == 0)
            break;
    }
    if (place == DESK_SELECTIONS - 1) {
        if (!selection_init(&wanted->selection, desk->result, &wanted->query, err))
            return false;
        drop_kept(&desk->kept[place]);
        desk->kept[place] = MOVE(wanted);
    }
    struct kept_selection *found = desk->kept[place];
    for (; place > 0; place--)
        desk->kept[place] = desk->kept[place - 1];
    desk->kept[0] = found;
    return set_view_options(&found->query, asked, err);
}

static bool answer_tracks(struct desk *desk, const question *asked, buffer *out, struct error *err)
{
    struct timeline_window window = {.bins = 600, .most_threads = 40, .most_lanes = 12};
    if (!query_time_span(&(struct query){.time_span = question_get(asked, "window")}, 0, &window.from_ns,
                         &window.to_ns, err) ||
        !question_get_count(asked, "bins", MOST_BINS, &window.bins, err) ||
        !question_get_count(asked, "threads", MOST_THREADS, &window.most_threads, err) ||
        !question_get_count(asked, "lanes", MOST_LANES, &window.most_lanes, err) ||
        !find_selection(desk, NULL, asked, err))
        return false;
    window.to_ns = MIN(window.to_ns, desk->result->elapsed_ns);
    window.from_ns = MIN(window.from_ns, window.to_ns);
    return timeline_write(&desk->timeline, &desk->kept[0]->selection, window, out, err);
}

const struct view *desk_find_view(const char *name, struct error *err)
{
    static const struct view *const viewer_only[] = {&durations_view, &matches_view};
    for (size_t i = 0; i < COUNT_OF(viewer_only); i++)
        if (strcmp(name, viewer_only[i]->name) == 0)
            return viewer_only[i];
    return view_find(name, err);
}

bool desk_answer(struct desk *desk, const char *view, const question *asked, buffer *out, struct error *err)
{
    static const struct format json = {"json", json_write};
    if (strcmp(view, "about") == 0) {
        about_write(desk->result, out);
        return true;
    }
    if (strcmp(view, "tracks") == 0)
        return answer_tracks(desk, asked, out, err);

    struct report report = {.view = desk_find_view(view, err),
                            .limit = USUAL_ROWS,
                            .for_viewer = true,
                            .lists_columns = question_get(asked, "columns") != NULL};
    if (!report.view || !question_get_count(asked, "limit", MOST_ROWS, &report.limit, err) ||
        !find_selection(desk, report.view, asked, err))
        return false;
    report.selection = &desk->kept[0]->selection;
    return report_write(report, &json, out, err);
}

bool desk_compare(struct desk *base, struct desk *desk, const question *asked, buffer *out, struct error *err)
{
    static const struct view diff_options = {.name = "diff"}; // it takes none of the options of single views
    SCOPED(comparison_fini)
    struct comparison comparison = {.aspects = question_get(asked, "tree") ? 1U << BY_TREE : 0};
    struct diff_report diff = {.report = {.limit = USUAL_ROWS, .for_viewer = true},
                               .comparison = &comparison};
    if (!question_get_count(asked, "limit", MOST_ROWS, &diff.report.limit, err) ||
        !find_selection(base, &diff_options, asked, err) || !find_selection(desk, &diff_options, asked, err))
        return false;
    comparison.sides[BASE] = &base->kept[0]->selection;
    comparison.sides[NEW] = &desk->kept[0]->selection;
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

void desk_fini(struct desk *desk)
{
    for (size_t place = 0; place < DESK_SELECTIONS; place++)
        drop_kept(&desk->kept[place]);
    timeline_index_fini(&desk->timeline);
    shown_stacks_fini(&desk->shown_stacks);
}
