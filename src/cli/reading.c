#include "cli/reading.h"

#include <dirent.h>
#include <sys/stat.h>

#include "analysis/engine/user_code.h"
#include "analysis/engine/warnings.h"
#include "analysis/views/query_options.h"
#include "cli/target.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "output/report/report.h"

const struct option selection_options[] = {
    {"--output", "-o", "FILE", "Write there, not to stdout", OPTION_OUTPUT},
    {"--filter", NULL, "KEY=VALUE",
     "Keep what matches; KEY!=VALUE drops it. * and ? are wildcards. Keys: function, module, package, file, "
     "line, kind, thread, tid, process, pid, rank, host, range, domain, during, payload, task",
     OPTION_FILTER},
    {"--group-by", NULL, "KEY,...", "Sum by these keys", OPTION_GROUP_BY},
    {"--time", NULL, "FROM:TO", "Seconds from the start; either may be left out", OPTION_TIME},
    {"--from", NULL, "TIME", "Begin at a clock time, in ISO 8601", OPTION_FROM},
    {"--to", NULL, "TIME", "End at a clock time", OPTION_TO},
    {"--frames", NULL, "MODE", "mixed (the default), python, user, user-plus-one, native or all",
     OPTION_FRAMES},
    {"--user-code", NULL, "PATTERN", USER_CODE_HELP, OPTION_USER_CODE},
    {"--no-inline", NULL, NULL, "Fold inlined functions into their callers", OPTION_NO_INLINE},
    {"--range-frames", NULL, NULL, "Show the open ranges as frames, at the root", OPTION_RANGE_FRAMES},
    {"--metric", NULL, "NAME",
     "cpu (the default), wait, or wall for both; bytes allocated, at the peak or live; for the timeline also "
     "heap, rss, pss, files, shared, untouched, reserved, copied and counter:NAME",
     OPTION_METRIC},
    {0},
};

static bool parse_limit(const char *text, int64_t *limit, struct error *err)
{
    if (!*text || text[strspn(text, "0123456789")])
        return error_wrong_call(err, "--limit needs a whole number, not '%s'", text);
    *limit = strtoll(text, NULL, 10);
    return true;
}

bool reading_add_user_code(text_vec *patterns, const char *pattern, struct error *err)
{
    vec_push(patterns, pattern);
    return *pattern || error_wrong_call(err, "--user-code needs a package, a module or a path");
}

static bool apply(struct reading *reading, const struct option *option, const char *value, struct error *err)
{
    const struct query_option *of_query = query_option_find(option->name + strlen("--"));
    if (of_query)
        return of_query->set(&reading->query, value, err);
    if (option->id == OPTION_LIMIT)
        return parse_limit(value, &reading->limit, err);
    if (option->id == OPTION_FORMAT)
        reading->format = value;
    if (option->id == OPTION_OUTPUT)
        reading->output = value;
    if (option->id == OPTION_USER_CODE)
        return reading_add_user_code(&reading->user_code, value, err);
    if (option->id == OPTION_KEEP_SECRETS)
        reading->masks_secrets = false;
    return true;
}

bool reading_parse(struct reading *reading, const struct call *call, struct error *err)
{
    reading->limit = LIMIT_DEFAULT;
    vec_each (given, &call->options)
        // The ids from OPTION_PID on belong to --pid, --process and a command's own options.
        if (given->option->id < OPTION_PID && !apply(reading, given->option, given->value, err))
            return false;
    return true;
}

// `start` is empty, or a folder and its slash. Returns a path that the caller frees, or NULL.
static char *newest_result(const char *start)
{
    DIR *folder = opendir(*start ? start : ".");
    if (!folder)
        return NULL;
    char *newest = NULL;
    int64_t newest_ns = 0;
    for (struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        struct stat status;
        if (!text_ends_with(entry->d_name, ".plait") ||
            fstatat(dirfd(folder), entry->d_name, &status, 0) != 0 || !S_ISREG(status.st_mode))
            continue;
        int64_t time_ns = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
        if (!newest || time_ns > newest_ns ||
            (time_ns == newest_ns && strverscmp(entry->d_name, newest + strlen(start)) > 0)) {
            free(newest);
            newest = alloc_printf("%s%s", start, entry->d_name);
            newest_ns = time_ns;
        }
    }
    closedir(folder);
    return newest;
}

bool reading_find(const char *path, char **out, struct error *err)
{
    if (!path) {
        *out = newest_result("");
        return *out ||
               error_set(
                   err,
                   "there is no .plait file in this directory; name one, or make one with `plait record`");
    }
    SCOPED(drop_memory) char *as_folder = alloc_printf("%s%s", path, text_ends_with(path, "/") ? "" : "/");
    *out = *path ? newest_result(as_folder) : NULL;
    if (!*out)
        *out = alloc_text(path);
    return true;
}

static int is_result(const struct dirent *entry)
{
    return text_ends_with(entry->d_name, ".plait");
}

void reading_list(const char *path, struct interner *texts, text_vec *out)
{
    SCOPED(drop_memory) struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_result, versionsort);
    for (int i = 0; i < count; i++) {
        SCOPED(drop_memory)
        char *whole = alloc_printf("%s%s%s", path, text_ends_with(path, "/") ? "" : "/", entries[i]->d_name);
        vec_push(out, intern_text(texts, whole));
        free(entries[i]);
    }
    if (count <= 0)
        vec_push(out, intern_text(texts, path));
}

bool reading_open(struct reading *reading, const char *path, struct error *err)
{
    SCOPED(drop_memory) char *found = NULL;
    if (!reading_find(path, &found, err))
        return false;
    bool is_open = reading->masks_secrets ? result_open_masked(found, &reading->result, err)
                                          : result_open(found, &reading->result, err);
    if (!is_open)
        return false;
    struct result *result = reading->result;
    user_code_apply(result, &reading->user_code);
    warnings_complete(result);
    bool was_named = path && strcmp(path, found) == 0;
    if (result->job_size > 1 && result->result_count == 1 && !was_named) {
        SCOPED(drop_memory)
        char *message =
            alloc_printf("This is only %s, the newest of a job's results. `plait merge` joins them.", found);
        vec_push(&result->warnings, {"one_rank", intern_text(&result->texts, message)});
    }
    return selection_init(&reading->selection, result, &reading->query, err);
}

void reading_print_warnings(const warning_vec *warnings)
{
    vec_each (warning, warnings) {
        SCOPED(drop_vec) buffer line = {0};
        text_add_printable(&line, warning->message);
        fprintf(stderr, "plait: warning: %s\n", line.at);
    }
}

void reading_print_masked(int64_t count)
{
    if (count)
        fprintf(stderr, "plait: masked %s secret%s as ***\n", units_format_count(count).text,
                text_plural(count));
}

void reading_fini(struct reading *reading)
{
    selection_fini(&reading->selection);
    drop_result(&reading->result);
    query_fini(&reading->query);
    vec_fini(&reading->user_code);
}
