#include "web/api/about.h"

#include <inttypes.h>

#include "common/base/json_text.h"
#include "common/base/text.h"
#include "output/report/report.h"

enum { MOST_CHOICES = 1000 };

static int compare_texts(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

// Sorted, and each once. Empties `texts`.
static void add_choices(buffer *out, const char *name, text_vec *texts)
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
    buffer_add_text(json_member(out, name), "[");
    vec_each (text, texts)
        json_add_string(json_element(out), *text);
    buffer_add_text(out, "]");
    texts->count = 0;
}

static void add_filters(buffer *out, const struct result *result)
{
    SCOPED(drop_vec) text_vec texts = {0};
    vec_each (thread, &result->threads)
        vec_push(&texts, thread->name);
    add_choices(out, "threads", &texts);
    vec_each (process, &result->processes)
        vec_push(&texts, process->host);
    add_choices(out, "hosts", &texts);
    SCOPED(interner_fini) struct interner numbers = {0};
    vec_each (process, &result->processes) {
        char rank[24];
        snprintf(rank, sizeof rank, "%" PRId64, process->rank);
        vec_push(&texts, intern_text(&numbers, process->rank == RESULT_ABSENT ? "" : rank));
    }
    add_choices(out, "ranks", &texts);
    vec_each (function, &result->functions)
        if (function->origin <= ORIGIN_LIBRARY && function->kind != FRAME_MARKER)
            vec_push(&texts, function->module);
    add_choices(out, "modules", &texts);
    for (int is_counter = 0; is_counter <= 1; is_counter++) {
        vec_each (label, &result->labels)
            if (label->is_counter == is_counter)
                vec_push(&texts, result->ranges.at[label->range].name);
        add_choices(out, is_counter ? "counters" : "ranges", &texts);
    }

    buffer_add_text(json_member(out, "processes"), "[");
    for (size_t i = 1; i < MIN(result->processes.count, MOST_CHOICES); i++) {
        const struct result_process *process = &result->processes.at[i];
        if (!process->pid)
            continue;
        buffer_printf(json_element(out), "{\"pid\": %" PRId64, process->pid);
        json_add_string(json_member(out, "name"), process->name);
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "]");
}

void about_write(const struct result *result, buffer *out)
{
    const char *host = "", *python = "";
    vec_each (process, &result->processes) {
        host = *host ? host : process->host;
        python = *python ? python : process->python;
    }
    size_t ranges = result->open_ranges.count;
    vec_each (chunk, &result->chunks)
        ranges += chunk->kind == EVENT_RANGE ? chunk->count : 0;

    buffer_add_text(out, "{");
    json_add_string(json_member(out, "name"), text_file_name(result->path));
    json_add_string(json_member(out, "command"), result->command);
    json_add_string(json_member(out, "folder"), result->folder);
    json_add_string(json_member(out, "host"), host);
    json_add_string(json_member(out, "python"), python);
    report_add_seconds(json_member(out, "kept_from_s"), result->kept_from_ns);
    report_add_seconds(json_member(out, "elapsed_s"), result->elapsed_ns);
    buffer_printf(json_member(out, "range_count"), "%zu", ranges);
    buffer_add_text(json_member(out, "has_waits"), result->has_waits ? "true" : "false");
    buffer_add_text(json_member(out, "has_memory"), result->memory_interval ? "true" : "false");
    buffer_add_text(json_member(out, "complete"), result->complete ? "true" : "false");
    add_filters(out, result);
    buffer_add_text(out, "}");
}

void about_list_views(buffer *out)
{
    buffer_add_text(out, "[");
    for (size_t i = 0; i < view_count; i++) {
        buffer_add_text(json_element(out), "{");
        json_add_string(json_member(out, "name"), views[i]->name);
        json_add_string(json_member(out, "summary"), views[i]->summary);
        json_add_string(json_member(out, "tab"), views[i]->tab ? views[i]->tab : "");
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "]");
}
