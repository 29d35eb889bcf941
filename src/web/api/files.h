// The files of viewer/, which the build puts into the executable.
#pragma once
#include <stddef.h>

struct viewer_file {
    const char *name, *text;
};

extern const struct viewer_file viewer_files[]; // ends in an empty row

// NULL if there is none.
const struct viewer_file *viewer_file_find(const char *name);
