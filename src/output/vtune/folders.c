#include "output/vtune/folders.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/preload/rank.h"

#define USUAL_PATTERN "r@@@{at}"
#define DEFAULTS_FILE "report-defaults"
#define TYPE "{at}"

static char *whole_pattern(const struct vtune_call *call, const char *pattern)
{
    const char *base = *pattern == '/' ? NULL : vtune_value(call, VT_USER_DATA_DIR, NULL);
    return alloc_printf("%s%s%s", base ? base : "", base ? "/" : "", pattern);
}

// A single @ is an ordinary character, as in a user's home.
static const char *find_counter(const char *pattern)
{
    return strstr(pattern, "@@");
}

// Fills in the pattern's counter and analysis code. If `code` is NULL it returns a glob pattern instead.
// `*counter_at` is set to the offset of the counter in a path that matches. The caller frees the text.
static char *expand(const char *pattern, const char *code, long number, size_t *counter_at)
{
    enum { CODE_LENGTH = 2 };
    buffer out = {0};
    buffer_add_text(&out, "");
    const char *counter = find_counter(pattern);
    size_t length = 0; // of a matching path, so far
    while (*pattern) {
        if (pattern == counter) {
            size_t digits = strspn(pattern, "@");
            if (code)
                buffer_printf(&out, "%0*ld", (int)digits, number);
            else
                buffer_add_text(&out, "[0-9][0-9]*");
            *counter_at = length;
            pattern += digits;
        } else if (text_starts_with(pattern, TYPE)) {
            buffer_add_text(&out, code ? code : "[a-z][a-z]*");
            length += CODE_LENGTH;
            pattern += strlen(TYPE);
        } else {
            bool needs_escape = !code && strchr("*?[\\", *pattern);
            buffer_printf(&out, "%s%c", needs_escape ? "\\" : "", *pattern);
            length++;
            pattern++;
        }
    }
    return out.at;
}

static bool has_entry(const char *folder, const char *suffix)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return false;
    bool found = false;
    for (struct dirent *entry = readdir(entries); entry && !found; entry = readdir(entries)) {
        const char *name = entry->d_name;
        found = text_ends_with(name, suffix) && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
    }
    closedir(entries);
    return found;
}

// Returns the highest counter among the directories that match, or -1. If `path` is not NULL, only
// directories that hold a result count, and `*path` is set to the one found. The caller frees it.
static long find_highest(const char *pattern, char **path)
{
    size_t counter_at = 0;
    SCOPED(drop_memory) char *wildcards = expand(pattern, NULL, 0, &counter_at);
    glob_t found = {0};
    long highest = -1;
    glob(wildcards, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = found.gl_pathv[i];
        long number = strtol(name + MIN(counter_at, strlen(name)), NULL, 10);
        if (number <= highest || number > INT32_MAX || (path && !has_entry(name, ".plait")))
            continue;
        highest = number;
        if (path) {
            free(*path);
            *path = alloc_text(name);
        }
    }
    globfree(&found);
    return highest;
}

static bool make_with_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        bool ends_path = !slash[strspn(slash, "/")];
        if (ends_path)
            break;
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    return mkdir(path, 0777) == 0;
}

// An MPI job's ranks on one host share a directory, so they cannot each take the next number.
static bool make_for_host(const char *pattern, const char *code, char **out, struct error *err)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    SCOPED(drop_memory) char *stem = expand(pattern, code, 0, &(size_t){0});
    SCOPED(drop_memory) char *path = alloc_printf("%s.%s", stem, host);
    if (!make_with_parents(path) && errno != EEXIST)
        return error_from_errno(err, "cannot create %s", path);
    *out = realpath(path, NULL);
    return *out || error_from_errno(err, "cannot create %s", path);
}

bool vtune_folder_make(const struct vtune_call *call, const char *code, char **out, struct error *err)
{
    SCOPED(drop_memory) char *pattern = whole_pattern(call, vtune_value(call, VT_RESULT_DIR, USUAL_PATTERN));
    if (!*pattern)
        return error_wrong_call(err, "-result-dir needs a name");
    if (launch_is_one_of_many(environ))
        return make_for_host(pattern, code, out, err);
    // All types of analysis share one counter. Another process may take a number first.
    for (long number = find_highest(pattern, NULL) + 1;; number++) {
        SCOPED(drop_memory) char *path = expand(pattern, code, number, &(size_t){0});
        bool is_new = make_with_parents(path);
        if (!is_new && errno != EEXIST)
            return error_from_errno(err, "cannot create %s", path);
        if (!is_new && find_counter(pattern))
            continue;
        if (has_entry(path, ""))
            return error_set(err, "the result directory %s is not empty; name another with -r", path);
        *out = realpath(path, NULL);
        return *out || error_from_errno(err, "cannot use %s", path);
    }
}

bool vtune_folder_find(const struct vtune_call *call, const char *pattern, char **out, struct error *err)
{
    SCOPED(drop_memory) char *whole = whole_pattern(call, pattern ? pattern : USUAL_PATTERN);
    if (find_counter(whole) || strstr(whole, TYPE))
        return find_highest(whole, out) >= 0 ||
               error_set(err, "no result matches %s; name one with -r", whole);
    if (has_entry(whole, ".vtune") && !has_entry(whole, ".plait"))
        return error_set(err, "%s was collected by VTune, and plait reads only its own results", whole);
    *out = MOVE(whole);
    return true;
}

// Whether a collection saves this option as a default for its reports: -mrte-mode, -call-stack-mode and
// -inline-mode.
static bool is_default(const struct vtune_given *given)
{
    return given->option->id >= VT_MRTE_MODE && given->option->id <= VT_INLINE_MODE;
}

bool vtune_folder_save_defaults(const char *folder, const struct vtune_call *call, struct error *err)
{
    SCOPED(drop_vec) buffer text = {0};
    vec_each (given, &call->options)
        if (is_default(given))
            buffer_printf(&text, "-%s=%s\n", given->option->name, given->value);
    if (!text.count)
        return true;
    SCOPED(drop_memory) char *path = alloc_printf("%s/" DEFAULTS_FILE, folder);
    SCOPED(drop_file) FILE *file = fopen(path, "we");
    return (file && fputs(text.at, file) >= 0 && fflush(file) == 0) ||
           error_from_errno(err, "cannot write %s", path);
}

void vtune_folder_load_defaults(const char *folder, buffer *texts, struct vtune_call *call)
{
    SCOPED(drop_memory) char *path = alloc_printf("%s/" DEFAULTS_FILE, folder);
    if (!buffer_add_file(texts, path, 4096) || !texts->count)
        return;
    struct vtune_call own = *call;
    call->options = (__typeof__(call->options)){0};
    char *rest;
    for (char *line = strtok_r(texts->at, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        SCOPED(vtune_call_fini) struct vtune_call saved = {0};
        if (vtune_parse((char *[]){line, NULL}, &saved, &(struct error){0}) && saved.options.count &&
            is_default(saved.options.at))
            vec_push(&call->options, saved.options.at[0]);
    }
    vec_each (given, &own.options)
        vec_push(&call->options, *given);
    vec_fini(&own.options);
}

void vtune_folder_remove_unused(const char *folder)
{
    SCOPED(drop_memory) char *defaults = alloc_printf("%s/" DEFAULTS_FILE, folder);
    if (!has_entry(folder, ".plait")) {
        unlink(defaults);
        rmdir(folder);
    }
}
