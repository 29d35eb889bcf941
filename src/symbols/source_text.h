// Reads a source file for embedding: as UTF-8, with "\n" ending each line that its compiler counts.
#pragma once
#include "base/buffer.h"

// If the file is not at `path`, looks for ever shorter ends of the path under each search folder.
// Fails for a file that is missing, binary or huge.
bool source_text_read(const char *path, const text_vec *search_dirs, buffer *out);

// Whether the file has been written since that time. Programs generate code in temporary and cache
// folders, so a file that is new there does not count.
bool source_text_was_edited(const char *path, int64_t since_unix_ns);
