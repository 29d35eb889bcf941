#include "analysis/engine/filter.h"

#include <inttypes.h>

#include "common/base/installation.h"
#include "common/base/text.h"

struct thread_key filter_thread_key(const struct result *result, thread_id thread, enum key key)
{
    const struct result_thread *own = &result->threads.at[thread];
    const struct result_process *process = &result->processes.at[own->process];
    switch (key) {
    case KEY_THREAD:
        return (struct thread_key){.text = own->name};
    case KEY_TID:
        return (struct thread_key){.number = own->tid};
    case KEY_PROCESS:
        return (struct thread_key){.text = process->name};
    case KEY_PID:
        return (struct thread_key){.number = process->pid};
    case KEY_RANK:
        return (struct thread_key){.number = process->rank};
    default:
        return (struct thread_key){.text = process->host};
    }
}

static bool number_matches(const char *pattern, int64_t number)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, number);
    return number != RESULT_ABSENT && text_matches(pattern, digits);
}

// Whether `import NAME` leads to this installed file.
static bool is_imported_as(const char *name, const char *path)
{
    const char *rest =
        installation_is_standard_library(path) ? text_file_name(path) : installation_relative_path(path);
    if (!rest)
        return false;
    for (; *name && *rest == (*name == '.' ? '/' : *name); name++)
        rest++;
    return !*name && *rest == '.' && !strchr(rest, '/');
}

// An extension module goes both by its dotted name and by the name of its file, which begins as the dotted
// name ends. One that is built into the interpreter has no such file.
static bool module_matches(const char *pattern, const struct result_function *function)
{
    if (text_matches(pattern, function->module))
        return true;
    if (!function->library)
        return false;
    const char *last_dot = strrchr(function->module, '.');
    const char *file_name = text_file_name(function->library);
    if (strcmp(function->module, file_name) == 0)
        return is_imported_as(pattern, function->library);
    return text_starts_with(file_name, last_dot ? last_dot + 1 : function->module) &&
           text_matches(pattern, file_name);
}

static bool frame_matches(const struct result *result, const struct result_frame *frame,
                          const struct filter *filter)
{
    const struct result_function *function = frame_function(result, frame);
    switch (filter->key) {
    case KEY_FUNCTION:
        return text_matches(filter->pattern, function->name);
    case KEY_MODULE:
        return module_matches(filter->pattern, function);
    case KEY_PACKAGE:
        return text_matches(filter->pattern, result_package(function));
    case KEY_FILE:
        return query_path_matches(filter->pattern,
                                  result->files.at[frame->file ? frame->file : function->file]);
    case KEY_LINE:
        return number_matches(filter->pattern, frame->line);
    default:
        return text_matches(filter->pattern, frame_kind_names[function->kind]);
    }
}

// What the filters so far say about one thing. All zeros at first.
struct verdict {
    unsigned wanted;  // the set of keys that have a pattern which is not negated
    unsigned matched; // those of them for which one has matched
    bool excluded;    // a negated pattern has matched
};

static bool verdict_keeps(const struct verdict *verdict)
{
    return !verdict->excluded && verdict->matched == verdict->wanted;
}

static void verdict_add(struct verdict *verdict, unsigned key, bool negated, bool matches)
{
    verdict->excluded |= negated && matches;
    if (!negated) {
        verdict->wanted |= 1U << key;
        verdict->matched |= (unsigned)matches << key;
    }
}

bool filter_keeps_thread(const struct query *query, const struct result *result, thread_id thread)
{
    struct verdict verdict = {0};
    vec_each (filter, &query->filters) {
        if (!(THREAD_KEYS & 1U << filter->key))
            continue;
        struct thread_key value = filter_thread_key(result, thread, filter->key);
        bool matches = value.text ? text_matches(filter->pattern, value.text)
                                  : number_matches(filter->pattern, value.number);
        verdict_add(&verdict, filter->key, filter->negated, matches);
    }
    return verdict_keeps(&verdict);
}

bool filter_keeps_frames(const struct query *query, const struct result *result, const frame_vec *frames)
{
    struct verdict verdict = {0};
    vec_each (filter, &query->filters) {
        if (filter->key >= KEY_THREAD)
            continue;
        bool matches = false;
        for (size_t i = 0; i < frames->count && !matches; i++)
            matches = frame_matches(result, &frames->at[i], filter);
        verdict_add(&verdict, filter->key, filter->negated, matches);
    }
    return verdict_keeps(&verdict);
}

bool filter_keeps_task(const struct query *query, const char *task)
{
    struct verdict verdict = {0};
    vec_each (filter, &query->filters)
        if (filter->key == KEY_TASK)
            verdict_add(&verdict, filter->key, filter->negated, task && text_matches(filter->pattern, task));
    return verdict_keeps(&verdict);
}

static bool custom_matches(const struct custom_filter *filter, struct result *result, struct cost_key of,
                           const struct result_frame *frame)
{
    do {
        if (text_matches(filter->pattern, filter->read(filter->key, result, &of, frame)))
            return true;
        of.path = result->paths.at[of.path].parent;
    } while (filter->subject == FILTER_OF_RANGE && of.path);
    return false;
}

bool filter_keeps_custom(const custom_filter_vec *filters, struct result *result, const struct cost_key *of,
                         const struct result_frame *frame)
{
    struct verdict verdict = {0};
    vec_each (filter, filters)
        if (!of->range || filter->subject != FILTER_OF_FRAME)
            verdict_add(&verdict, filter->key, filter->negated, custom_matches(filter, result, *of, frame));
    return verdict_keeps(&verdict);
}
