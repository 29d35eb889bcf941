#include "web/api/about.h"

#include <inttypes.h>

#include "analysis/views/views.h"
#include "common/base/text.h"
#include "output/report/json.h"

enum { MOST_CHOICES = 1000 };

static int compare_texts(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

// Writes the texts as an array, sorted and each once. Empties `texts`.
static void add_choices(struct json *json, const char *name, text_vec *texts)
{
    SCOPED(idmap_fini) struct idmap seen = {0};
    size_t kept = 0;
    vec_each (text, texts) {
        if (**text && kept < MOST_CHOICES && !idmap_get(&seen, (uintptr_t)*text)) {
            idmap_put(&seen, (uintptr_t)*text, 1);
            texts->at[kept++] = *text;
        }
    }
    texts->count = kept;
    vec_sort(texts, compare_texts);
    json_begin_array(json_key(json, name));
    vec_each (text, texts)
        json_string(json, *text);
    json_end(json);
    texts->count = 0;
}

// Writes the values that the page's filter bar offers.
static void add_filters(struct json *json, const struct result *result)
{
    SCOPED(drop_vec) text_vec texts = {0};
    vec_each (thread, &result->threads)
        vec_push(&texts, thread->name);
    add_choices(json, "threads", &texts);
    vec_each (process, &result->processes)
        vec_push(&texts, process->host);
    add_choices(json, "hosts", &texts);
    SCOPED(interner_fini) struct interner numbers = {0};
    vec_each (process, &result->processes) {
        char rank[24];
        snprintf(rank, sizeof rank, "%" PRId64, process->rank);
        vec_push(&texts, intern_text(&numbers, process->rank == RESULT_ABSENT ? "" : rank));
    }
    add_choices(json, "ranks", &texts);
    // The modules on offer are those of the user's code and of libraries. Markers are pseudo-frames, such as
    // [unsampled].
    vec_each (function, &result->functions)
        if (function->origin <= ORIGIN_LIBRARY && function->kind != FRAME_MARKER)
            vec_push(&texts, function->module);
    add_choices(json, "modules", &texts);
    vec_each (function, &result->functions)
        if (function->origin <= ORIGIN_LIBRARY && function->kind != FRAME_MARKER)
            vec_push(&texts, result_package(function));
    add_choices(json, "packages", &texts);
    // Labels name both NVTX counters and ranges, which are the spans of time that the program marks.
    for (int is_counter = 0; is_counter <= 1; is_counter++) {
        vec_each (label, &result->labels)
            if (label->is_counter == is_counter)
                vec_push(&texts, result->ranges.at[label->range].name);
        add_choices(json, is_counter ? "counters" : "ranges", &texts);
    }

    json_begin_array(json_key(json, "processes"));
    for (size_t i = 1; i < MIN(result->processes.count, MOST_CHOICES); i++) {
        const struct result_process *process = &result->processes.at[i];
        if (!process->pid)
            continue;
        json_begin_object(json);
        json_integer(json_key(json, "pid"), process->pid);
        json_string(json_key(json, "name"), process->name);
        json_end(json);
    }
    json_end(json);
}

void about_write(const struct result *result, buffer *out)
{
    const char *host = "", *python = "";
    vec_each (process, &result->processes) {
        if (!*host)
            host = process->host;
        if (!*python)
            python = process->python;
    }
    size_t ranges = result->open_ranges.count;
    vec_each (chunk, &result->chunks)
        ranges += chunk->kind == EVENT_RANGE ? chunk->count : 0;

    struct json *json = &(struct json){.out = out};
    json_begin_object(json);
    json_string(json_key(json, "name"), text_file_name(result->path));
    json_string(json_key(json, "command"), result->command);
    json_string(json_key(json, "folder"), result->folder);
    json_string(json_key(json, "host"), host);
    json_string(json_key(json, "python"), python);
    // With --keep-last, the events before this time were discarded.
    json_seconds(json_key(json, "kept_from_s"), result->kept_from_ns);
    json_seconds(json_key(json, "elapsed_s"), result->elapsed_ns);
    json_integer(json_key(json, "range_count"), (int64_t)ranges);
    json_bool(json_key(json, "has_waits"), result->has_waits);
    json_bool(json_key(json, "has_memory"), result->memory_interval);
    json_bool(json_key(json, "complete"), result->complete);
    add_filters(json, result);
    json_end(json);
}

void about_list_views(struct json *json)
{
    json_begin_array(json);
    for (size_t i = 0; i < view_count; i++) {
        json_begin_object(json);
        json_string(json_key(json, "name"), views[i]->name);
        json_string(json_key(json, "summary"), views[i]->summary);
        json_string(json_key(json, "tab"), views[i]->tab ? views[i]->tab : "");
        SCOPED(table_fini) struct table declared = {0};
        view_add_declared_columns(views[i], &declared);
        json_write_column_list(json, &declared);
        json_end(json);
    }
    json_end(json);
}
