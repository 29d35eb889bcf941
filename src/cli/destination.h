// Where a report goes: a terminal, a pipe or a file.
#pragma once
#include "output/report/report.h"

// Sets the width and colour that suit `fd`.
void destination_fit(int fd, struct report *report);

MUST_USE bool destination_write_fd(int fd, const buffer *bytes, struct error *err);
// `path` may be NULL or "-" for stdout. A file is replaced only once the new one is whole, and never if it is
// a result (a recorded profile).
MUST_USE bool destination_write(const char *path, const buffer *bytes, struct error *err);

// Writes an output piece by piece.
struct producer {
    bool (*write)(void *context, int fd, struct error *err);
    void *context;
};

// As destination_write, for an output that is too large to hold.
MUST_USE bool destination_stream(const char *path, struct producer producer, struct error *err);

static inline bool destination_is_stdout(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}
