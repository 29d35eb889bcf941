// Reads a source file, to be stored in the result file: as UTF-8, with "\n" ending each line that its
// compiler counts.
#pragma once
#include "common/base/buffer.h"

// Opens the root folder of a process that sees other files than we do, as in a container; else returns -1.
// `proc_fd` is its folder in /proc.
int source_text_open_root(int proc_fd);
// Opens `path` under that root, or under ours if `root_fd` is -1. The descriptor is for the two functions
// below, and is -1 if there is no such file.
int source_text_open(int root_fd, const char *path);

// If the file is not at `path`, looks for ever shorter ends of the path under each search folder.
// Fails for a file that is missing, binary or huge.
bool source_text_read(int fd, const char *path, const text_vec *search_dirs, buffer *out);

// Whether the file has been written since that time. Programs generate code in temporary and cache
// folders, so a file that is new there does not count.
bool source_text_was_edited(int fd, const char *path, int64_t since_unix_ns);
