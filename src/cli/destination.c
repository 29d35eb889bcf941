#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "common/base/draft.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

enum { NARROWEST = 40, USUAL_WIDTH = 80 };

void destination_fit(int fd, struct report *report)
{
    const char *columns = getenv("COLUMNS"), *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    bool is_terminal = isatty(fd);
    long width = columns ? strtol(columns, NULL, 10) : 0;
    struct winsize size;
    if (is_terminal && ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col &&
        (width <= 0 || width > size.ws_col))
        width = size.ws_col;
    if (width > 0)
        report->width = (size_t)MAX(width, NARROWEST);
    else
        report->width = is_terminal ? USUAL_WIDTH : 0;
    report->colour =
        is_terminal && !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
}

bool destination_write_fd(int fd, const buffer *bytes, struct error *err)
{
    for (size_t done = 0; done < bytes->count;) {
        ssize_t written = write(fd, bytes->at + done, bytes->count - done);
        if (written < 0 && errno != EINTR)
            return error_set(err, "%s", strerror(errno));
        done += (size_t)MAX(written, 0);
    }
    return true;
}

static bool append_to(const char *path, struct producer producer, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC | O_APPEND);
    if (fd < 0)
        return error_set(err, "%s", strerror(errno));
    bool written = producer.write(producer.context, fd, err);
    if (close(fd) != 0 && written)
        return error_set(err, "%s", strerror(errno));
    return written;
}

// Pipes and devices are appended to. Any other file is written as a temporary "draft", which takes its name
// once it is whole.
static bool replace_file(const char *path, struct producer producer, struct error *err)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists &&
        (!S_ISREG(status.st_mode) || text_starts_with(path, "/dev/") || text_starts_with(path, "/proc/")))
        return append_to(path, producer, err);
    if (exists && database_is_result(path))
        return error_set(err, "it is a plait result, which a report never replaces");
    if (exists && access(path, W_OK) != 0)
        return error_set(err, "%s", strerror(errno));
    SCOPED(drop_memory) char *target = exists ? realpath(path, NULL) : NULL;
    path = target ? target : path;
    SCOPED(drop_fd) int fd = -1;
    return draft_open(path, exists ? status.st_mode & 0777 : 0666, &fd, err) &&
           producer.write(producer.context, fd, err) && draft_publish(fd, path, err);
}

bool destination_stream(const char *path, struct producer producer, struct error *err)
{
    signal(SIGXFSZ, SIG_IGN); // a file that grows beyond its limit then gives an error
    if (destination_is_stdout(path))
        return producer.write(producer.context, STDOUT_FILENO, err) ||
               error_prefix(err, "cannot write to stdout");
    return replace_file(path, producer, err) || error_prefix(err, "cannot write %s", path);
}

static bool write_bytes(void *bytes, int fd, struct error *err)
{
    return destination_write_fd(fd, bytes, err);
}

bool destination_write(const char *path, const buffer *bytes, struct error *err)
{
    return destination_stream(path, (struct producer){write_bytes, (void *)bytes}, err);
}
