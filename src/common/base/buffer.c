#include "common/base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/cleanup.h"

void buffer_add(buffer *out, const void *bytes, size_t size)
{
    vec_reserve(out, out->count + size + 1);
    if (size)
        memcpy(out->at + out->count, bytes, size);
    out->count += size;
    out->at[out->count] = '\0';
}

void buffer_add_text(buffer *out, const char *text)
{
    buffer_add(out, text, strlen(text));
}

void buffer_printf(buffer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    vec_reserve(out, out->count + size + 1);
    va_start(arguments, format);
    vsnprintf(out->at + out->count, size + 1, format, arguments);
    va_end(arguments);
    out->count += size;
}

void buffer_add_shell_word(buffer *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
    if (*word && !word[strspn(word, plain)]) {
        buffer_add_text(out, word);
        return;
    }
    buffer_add_text(out, "'");
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add(out, word, 1);
    }
    buffer_add_text(out, "'");
}

void buffer_add_next_shell_word(buffer *out, const char *word)
{
    buffer_add_text(out, out->count ? " " : "");
    buffer_add_shell_word(out, word);
}

bool buffer_add_file(buffer *out, const char *path, size_t limit)
{
    // Opening a FIFO or a terminal could take input that is meant for the program.
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    char piece[16384];
    for (size_t total = 0; total <= limit;) {
        ssize_t size = read(fd, piece, sizeof piece);
        if (size < 0 && errno == EINTR)
            continue;
        if (size <= 0)
            return size == 0;
        buffer_add(out, piece, (size_t)size);
        total += (size_t)size;
    }
    return false;
}

const char *buffer_text(buffer *out)
{
    buffer_add(out, "", 0);
    return out->at;
}
