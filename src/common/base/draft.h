// Writes a file atomically. A "draft" has no name until it is complete. However plait ends before that, even
// by SIGKILL, the kernel removes it, and an older file of that name stays as it was.
#pragma once
#include <sys/types.h>

#include "common/base/cleanup.h"
#include "common/base/error.h"

// Sets `*fd`, for reading and writing, to a draft in the folder of `path`. An error message has only the
// cause, and not the path.
MUST_USE bool draft_open(const char *path, mode_t mode, int *fd, struct error *err);
// Gives the draft that name, in the place of any file that has it. No other thread may be taking signals.
MUST_USE bool draft_publish(int fd, const char *path, struct error *err);
