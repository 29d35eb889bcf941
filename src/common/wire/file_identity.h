// Computes a number that identifies an open file, and is the same in every process. SIGNAL-SAFE.
#pragma once
#include <stdint.h>

// `path` is relative to `fd`, and may be empty. 0 if there is no such file.
uint64_t wire_file_identity(int fd, const char *path);
