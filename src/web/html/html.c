#include "web/html/html.h"

#include <inttypes.h>

#include "analysis/findings/findings.h"
#include "analysis/views/views.h"
#include "common/base/json_writer.h"
#include "common/base/text.h"
#include "web/api/about.h"
#include "web/api/cache.h"
#include "web/api/files.h"

enum { MOST_FILES = 40, ROOM_FOR_SOURCE = 4 << 20, LONGEST_ANSWER = 8 << 20 };

struct exporting {
    struct selection *selection;
    struct result_cache cache;
    request_parameters common; // for every request: the export's filters, time span and choice of frames
    buffer answers;
    struct json json; // writes to `answers`
};

static bool is_process_filter(const char *filter)
{
    return text_starts_with(filter, "pid") || text_starts_with(filter, "process") ||
           text_starts_with(filter, "rank") || text_starts_with(filter, "host");
}

// Asks for a view, with `more` parameters besides the common ones. The page looks the answer up by its key,
// and does without one that fails or is huge.
static void add_answer(struct exporting *exporting, const char *key, const char *view,
                       const struct parameter *more)
{
    SCOPED(drop_vec) request_parameters parameters = {0};
    // The resident size and the counters belong to a whole process, so only filters on processes apply.
    bool is_of_processes = strcmp(key, "timeline rss") == 0 || strcmp(key, "timeline counter:*") == 0;
    vec_each (parameter, &exporting->common)
        if (!is_of_processes || strcmp(parameter->name, "filter") != 0 || is_process_filter(parameter->value))
            vec_push(&parameters, *parameter);
    for (; more->name; more++)
        vec_push(&parameters, *more);
    SCOPED(drop_vec) buffer answer = {0};
    if (!cache_answer(&exporting->cache, view, &parameters, &answer, &(struct error){0}) ||
        answer.count > LONGEST_ANSWER)
        return;
    json_new_line(&exporting->json, 0);
    buffer_add_text(json_raw(json_key(&exporting->json, key)), answer.at);
}

#define WITH(...) ((const struct parameter[]){__VA_ARGS__, {0}})

// Adds the source view of the hottest files, the user's own first, as far as there is room.
static bool add_sources(struct exporting *exporting, const char *metric, struct error *err)
{
    // Grouping by a frame's file does not change which events are selected, so the selection is reused.
    const struct query *query = exporting->selection->query;
    struct query by_file = *query;
    by_file.group_by = 1 << KEY_FILE;
    exporting->selection->query = &by_file;
    SCOPED(table_fini) struct table files = {0};
    bool found = view_build(&hotspots_view, exporting->selection, &files, err);
    exporting->selection->query = query;
    table_rank(&files, "total");

    SCOPED(interner_fini) struct interner done = {0};
    size_t end = exporting->answers.count + ROOM_FOR_SOURCE;
    SCOPED(idmap_fini) struct idmap own = {0};
    vec_each (function, &exporting->selection->result->functions)
        if (function->origin == ORIGIN_USER)
            idmap_put(&own, (uintptr_t)exporting->selection->result->files.at[function->file], 1);
    for (int is_own = 1; is_own >= 0; is_own--) {
        for (size_t row = 0;
             row < files.rows.count && done.entries.count < MOST_FILES && exporting->answers.count < end;
             row++) {
            const char *file = table_text(&files, row, "file");
            if (!*file || (idmap_get(&own, (uintptr_t)file) != 0) != is_own ||
                interned_id(&done, file, strlen(file)))
                continue;
            intern_text(&done, file);
            add_answer(exporting, findings_say(exporting->selection, "source %s", file), "source",
                       WITH({"metric", metric}, {"file", file}, {"limit", "20000"}));
        }
    }
    return found;
}

static bool add_answers(struct exporting *exporting, struct error *err)
{
    static const char *const tables[] = {"about", "summary", "utilization", "threads", "waits",
                                         "gil",   "memory",  "ranges",      "vectors", "ranks"};
    const struct selection *selection = exporting->selection;
    const struct totals *totals = &selection->totals;
    int64_t length_ns = totals->to_ns - totals->from_ns;
    const char *metric = metric_names[selection->query->metric];
    // findings_say is a printf whose text lives as long as the result.
    const char *window =
        findings_say(selection, "%.9f:%.9f", (double)totals->from_ns / 1e9, (double)totals->to_ns / 1e9);
    const char *bin = findings_say(selection, "%" PRId64 "us", length_ns / 400 / 1000 + 1); // for 400 bins
    const char *wide_bin = findings_say(selection, "%" PRId64 "us", length_ns / 100 / 1000 + 1);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        add_answer(exporting, tables[i], tables[i], WITH({"limit", "200"}));
    for (size_t i = 0; i < view_count; i++)
        if (views[i]->tab)
            add_answer(exporting, views[i]->name, views[i]->name, WITH({"columns", "1"}, {"limit", "200"}));
    add_answer(exporting, "hotspots", "hotspots", WITH({"metric", metric}, {"limit", "200"}));
    add_answer(exporting, "files", "hotspots",
               WITH({"metric", metric}, {"group-by", "file"}, {"sort", "total"}, {"limit", "200"}));
    add_answer(exporting, "top-down", "top-down", WITH({"metric", metric}, {"limit", "4000"}));
    add_answer(exporting, "bottom-up", "bottom-up",
               WITH({"metric", metric}, {"limit", "4000"}, {"levels", "12"}));
    add_answer(exporting, "tracks", "tracks", WITH({"window", window}, {"bins", "600"}, {"threads", "24"}));
    add_answer(exporting, "timeline heap", "timeline",
               WITH({"metric", "heap"}, {"bin", bin}, {"limit", "1000"}));
    add_answer(exporting, "timeline rss", "timeline",
               WITH({"metric", "rss"}, {"bin", bin}, {"limit", "1000"}));
    add_answer(exporting, "timeline counter:*", "timeline",
               WITH({"metric", "counter:*"}, {"bin", wide_bin}, {"limit", "10000"}));
    return add_sources(exporting, metric, err);
}

static void add_common_parameters(const struct selection *selection, request_parameters *out)
{
    const struct query *query = selection->query;
    vec_each (filter, &query->filters)
        vec_push(out, {"filter", findings_say(selection, "%s%s=%s", key_names[filter->key],
                                              filter->negated ? "!" : "", filter->pattern)});
    if (query->time_span || query->from || query->to)
        vec_push(out, {"time", findings_say(selection, "%.9f:%.9f", (double)selection->totals.from_ns / 1e9,
                                            (double)selection->totals.to_ns / 1e9)});
    vec_push(out, {"frames", frames_mode_names[query->frames]});
    vec_push(out, {"no-inline", query->no_inline ? "1" : ""});
    vec_push(out, {"range-frames", query->range_frames ? "1" : ""});
}

// The page reads this element as data. Each "<" is escaped, so that no text can end the element.
static void add_data_script(buffer *out, const char *id, const char *json)
{
    buffer_printf(out, "<script type=\"application/json\" id=\"%s\">", id);
    while (*json) {
        size_t length = strcspn(json, "<");
        buffer_add(out, json, length);
        json += length;
        if (*json == '<') {
            buffer_add_text(out, "\\u003c");
            json++;
        }
    }
    buffer_add_text(out, "</script>\n");
}

bool html_write(struct selection *selection, struct outlet *outlet, struct error *err)
{
    buffer *out = &outlet->pending;
    if (selection->query->group_by)
        return error_wrong_call(err, "html takes no --group-by");
    struct exporting exporting = {.selection = selection, .cache.result = selection->result};
    add_common_parameters(selection, &exporting.common);
    struct json *json = &exporting.json;
    json->out = &exporting.answers;
    json_begin_object(json);
    bool is_complete = add_answers(&exporting, err);
    vec_push(&exporting.common, {"metric", metric_names[selection->query->metric]});
    json_begin_array(json_key(json, "asked"));
    vec_each (parameter, &exporting.common) {
        json_begin_array(json);
        json_string(json, parameter->name);
        json_string(json, parameter->value);
        json_end(json);
    }
    json_end(json);
    json_end(json);

    SCOPED(drop_vec) buffer view_list = {0};
    about_list_views(&(struct json){.out = &view_list});
    buffer_add_text(out, viewer_bundle);
    add_data_script(out, "views", view_list.at);
    add_data_script(out, "answers", exporting.answers.at);
    buffer_add_text(out, "<body></body>\n</html>\n");
    cache_fini(&exporting.cache);
    vec_fini(&exporting.common);
    vec_fini(&exporting.answers);
    return is_complete;
}
