// The files of viewer/, which the build puts into the executable.
#pragma once
#include <stddef.h>

struct viewer_file {
    const char *name, *text;
};

extern const struct viewer_file viewer_files[]; // ends in an empty row
// The head of an exported page, with every style and script in it. cmake/bundle_page.py makes it.
extern const char *const viewer_bundle;

// NULL if there is none.
const struct viewer_file *viewer_file_find(const char *name);
