#include "record/session/output.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/preload/rank.h"
#include "native/symbols/paths.h"
#include "store/file/database.h"
#include "store/file/sharing.h"

enum { LONGEST_STEM = 100 };

static char *expand(const char *pattern, const char *host)
{
    buffer out = {0};
    buffer_add(&out, "", 0);
    while (*pattern) {
        bool is_placeholder = true;
        if (text_starts_with(pattern, "{pid}"))
            buffer_printf(&out, "%d", getpid());
        else if (text_starts_with(pattern, "{rank}"))
            buffer_printf(&out, "%d", MAX(launch_rank(environ), 0));
        else if (text_starts_with(pattern, "{host}"))
            buffer_add_text(&out, host);
        else
            is_placeholder = false;
        if (is_placeholder)
            pattern = strchr(pattern, '}') + 1;
        else
            buffer_add(&out, pattern++, 1);
    }
    return out.at;
}

// Whether the path has the rank in it, as in `rank_3`. Only the last such number counts, so that no two ranks
// both take one path for theirs.
static bool names_rank(const char *path, int32_t rank)
{
    const char *last = NULL;
    for (const char *at = strcasestr(path, "rank"); at; at = strcasestr(at, "rank")) {
        at += strlen("rank");
        at += *at == '-' || *at == '_';
        last = isdigit((unsigned char)*at) ? at : last;
    }
    return last && strtoll(last, NULL, 10) == rank;
}

// The launcher of a distributed job, such as mpirun, gives every rank the same command line, so the rank is
// added unless the name already tells them apart.
static char *expand_for_rank(const char *pattern, const char *host)
{
    SCOPED(drop_memory) char *path = expand(pattern, host);
    int32_t rank = launch_rank(environ);
    if (!launch_is_one_of_many(environ) || strstr(pattern, "{rank}") || strstr(pattern, "{pid}") ||
        names_rank(pattern, rank))
        return MOVE(path);
    size_t stem = strlen(path) - (text_ends_with(path, ".plait") ? strlen(".plait") : 0);
    return alloc_printf("%.*s-rank%d%s", (int)stem, path, rank, path + stem);
}

static bool create_new(const char *path)
{
    SCOPED(drop_fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return fd >= 0;
}

char *output_name_after(const text_vec *words)
{
    const char *command = words->count && words->at[0] ? text_file_name(words->at[0]) : "";
    const char *name = command;
    for (size_t i = 1; text_starts_with(command, "python") && i < words->count; i++) {
        const char *word = words->at[i];
        if (text_starts_with(word, "-m") && (word[2] || i + 1 < words->count))
            return alloc_text(word[2] ? word + 2 : words->at[i + 1]);
        if (path_script_suffix_length(word))
            name = text_file_name(word);
        if (path_script_suffix_length(word) || strcmp(word, "-c") == 0)
            break;
    }
    size_t length = strlen(name);
    size_t suffix_length = text_ends_with(name, ".sh") ? strlen(".sh") : path_script_suffix_length(name);
    return *name ? alloc_copy(name, length > suffix_length ? length - suffix_length : length)
                 : alloc_text("result");
}

char *output_free_path(const char *name)
{
    // The name should be easy to type, and not look like an option, a hidden file or a pattern.
    SCOPED(drop_memory) char *stem = alloc_copy(name, MIN(strlen(name), LONGEST_STEM));
    for (char *c = stem; *c; c++)
        if ((unsigned char)*c <= ' ' || strchr(c == stem ? "/{-." : "/{", *c))
            *c = '_';
    struct stat status;
    for (unsigned number = 1;; number++) {
        char *path = alloc_printf("%s-%u.plait", stem, number);
        if (lstat(path, &status) != 0)
            return path;
        free(path);
    }
}

static bool create_numbered(const char *name, struct output *out, struct error *err)
{
    SCOPED(drop_memory)
    char *of_rank = alloc_printf("%.*s-rank%d", LONGEST_STEM - 15, name, launch_rank(environ));
    do { // another recording may take it first
        free(out->path);
        out->path = output_free_path(launch_is_one_of_many(environ) ? of_rank : name);
        if (create_new(out->path)) {
            out->unclaimed = alloc_text(out->path);
            return true;
        }
    } while (errno == EEXIST);
    return error_from_errno(err, "cannot create %s", out->path);
}

bool output_check_replacing(const char *path, bool force, struct error *err)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, "cannot write to %s: it is %s", path,
                         S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    return force || error_set(err, "%s already exists; --force replaces it", path);
}

// Creates a temporary file beside the result. Hosts that share a folder may have the same pids, so the name
// also has a counter.
static bool create_hidden(struct output *out, struct error *err)
{
    for (unsigned attempt = 0;; attempt++) {
        SCOPED(drop_memory)
        char *hidden = alloc_printf("%.*s.plait-%d-%u", (int)(text_file_name(out->path) - out->path),
                                    out->path, getpid(), attempt);
        if (create_new(hidden)) {
            out->unclaimed = MOVE(hidden);
            return true;
        }
        if (errno != EEXIST)
            return error_from_errno(err, "cannot create %s", out->path);
    }
}

static bool create_named(const struct record_options *options, const char *host, struct output *out,
                         struct error *err)
{
    out->path = expand_for_rank(options->output, host);
    if (create_new(out->path)) {
        out->unclaimed = alloc_text(out->path);
        return true;
    }
    if (errno != EEXIST)
        return error_from_errno(err, "cannot create %s", out->path);
    return output_check_replacing(out->path, options->force, err) && create_hidden(out, err);
}

static bool make_result(const struct output *output, struct error *err)
{
    sharing_remove_journal(output->unclaimed);
    return database_create(output->unclaimed, err) || error_prefix(err, "cannot write %s", output->path);
}

bool output_create(const struct record_options *options, const char *host, struct output *out,
                   struct error *err)
{
    return (options->output ? create_named(options, host, out, err)
                            : create_numbered(options->name, out, err)) &&
           make_result(out, err);
}

bool output_claim(struct output *output, struct error *err)
{
    if (rename(output->unclaimed, output->path) != 0)
        return error_from_errno(err, "cannot replace %s", output->path);
    sharing_remove_journal(output->path);
    free(MOVE(output->unclaimed));
    return true;
}

void output_fini(struct output *output)
{
    if (output->unclaimed)
        unlink(output->unclaimed);
    free(output->unclaimed);
    free(output->path);
}
