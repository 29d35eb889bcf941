#include "record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/text.h"
#include "launch/rank.h"
#include "store/database.h"

enum { LONGEST_STEM = 100 };

static char *expand(const char *pattern, const char *host)
{
    buffer out = {0};
    buffer_add(&out, "", 0);
    while (*pattern) {
        const char *next = strchr(pattern, '}');
        if (text_starts_with(pattern, "{pid}"))
            buffer_printf(&out, "%d", getpid());
        else if (text_starts_with(pattern, "{rank}"))
            buffer_printf(&out, "%d", MAX(launch_rank(environ), 0));
        else if (text_starts_with(pattern, "{host}"))
            buffer_add_text(&out, host);
        else
            buffer_add(&out, next = pattern, 1);
        pattern = next + 1;
    }
    return out.at;
}

static bool create_new(const char *path)
{
    SCOPED(drop_fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return fd >= 0;
}

// A journal left by a killed recording of the same name would be rolled back into the new file.
static void remove_journal(const char *path)
{
    SCOPED(drop_memory) char *journal = alloc_printf("%s-journal", path);
    unlink(journal);
}

static bool create_numbered(const char *name, struct output *out, struct error *err)
{
    // The name should be easy to type, and not look like an option or a hidden file.
    SCOPED(drop_memory) char *stem = alloc_copy(name, MIN(strlen(name), LONGEST_STEM));
    for (char *c = stem; *c; c++)
        if ((unsigned char)*c <= ' ' || strchr(c == stem ? "/-." : "/", *c))
            *c = '_';
    for (unsigned number = 1;; number++) {
        free(out->path);
        out->path = alloc_printf("%s-%u.plait", stem, number);
        if (create_new(out->path))
            break;
        if (errno != EEXIST)
            return error_from_errno(err, "cannot create %s", out->path);
    }
    out->unclaimed = alloc_text(out->path);
    return true;
}

static bool create_named(const struct record_options *options, const char *host, struct output *out,
                         struct error *err)
{
    out->path = expand(options->output, host);
    if (create_new(out->path)) {
        out->unclaimed = alloc_text(out->path);
        return true;
    }
    struct stat status;
    if (errno != EEXIST)
        return error_from_errno(err, "cannot create %s", out->path);
    if (stat(out->path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, "cannot write to %s: it is %s", out->path,
                         S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    if (!options->force)
        return error_set(err, "%s already exists; --force replaces it", out->path);
    SCOPED(drop_memory)
    char *beside =
        alloc_printf("%.*s.plait-%d", (int)(text_file_name(out->path) - out->path), out->path, getpid());
    if (!create_new(beside))
        return error_from_errno(err, "cannot replace %s", out->path);
    out->unclaimed = MOVE(beside);
    return true;
}

bool output_create(const struct record_options *options, const char *host, struct output *out,
                   struct error *err)
{
    if (!(options->output ? create_named(options, host, out, err) : create_numbered(options->name, out, err)))
        return false;
    remove_journal(out->unclaimed);
    return database_create(out->unclaimed, err) || error_prefix(err, "cannot write %s", out->path);
}

bool output_claim(struct output *output, struct error *err)
{
    if (rename(output->unclaimed, output->path) != 0)
        return error_from_errno(err, "cannot replace %s", output->path);
    remove_journal(output->path);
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
