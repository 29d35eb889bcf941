// Reads a source file, to be stored in the result file: as UTF-8, with "\n" ending each line that its
// compiler counts.
#pragma once
#include "common/base/buffer.h"
#include "native/symbols/source_archive.h"

// Where source files are looked for.
struct source_places {
    int root_fd; // from source_text_open_root
    const text_vec *search_dirs;
    struct source_archives archives;
};

// Opens the root folder of a process that sees other files than we do, as in a container; else returns -1.
// `proc_fd` is its folder in /proc.
int source_text_open_root(int proc_fd);
// Opens `path` with O_PATH under that root, or under ours if `root_fd` is -1. Returns -1 if there is no such
// file.
int source_text_open(int root_fd, const char *path);

// `path` may lead into a zip archive. If the file is not there, this looks for ever shorter ends of the path
// under each search folder. It fails for a file that is missing, binary or huge.
bool source_text_read(struct source_places *places, const char *path, buffer *out);
// Makes each line end in "\n", and drops a byte order mark.
void source_text_normalize_line_ends(buffer *text);

// Whether the file has been written since that time. Programs generate code in temporary and cache
// folders, so a file that is new there does not count.
bool source_text_was_edited(const struct source_places *places, const char *path, int64_t since_unix_ns);
