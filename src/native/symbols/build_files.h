// Keeps the files that a library was built from, split into lines. One thread at a time.
#pragma once
#include <time.h>

#include "common/base/intern.h"
#include "native/symbols/source_text.h"

struct build_file {
    const char *path;
    buffer text; // with a NUL in place of each line's end
    text_vec lines;
    time_t changed; // 0 if that is not known
};

// All zeros at first, but for `places`.
struct build_files {
    struct source_places *places;
    time_t built; // the caller sets this to when the library in question was written
    struct interner paths;
    VEC(struct build_file *) files; // by the id of the path; NULL for one that cannot be read
    size_t size;
    struct idmap verdicts; // for the translators, to keep what they have checked about these files
};

void build_files_fini(struct build_files *files);
// Forgets the files if they take much memory. Until then those that were returned stay valid.
void build_files_trim(struct build_files *files);

// NULL if `path` is NULL or cannot be read.
const struct build_file *build_files_read(struct build_files *files, const char *path);
// The same, and NULL for a file that is newer than the library.
const struct build_file *build_files_read_unchanged(struct build_files *files, const char *path);

// Lines count from 1. It is "" for one that the file lacks.
static inline const char *build_file_line(const struct build_file *file, int64_t line)
{
    return line >= 1 && (size_t)line <= file->lines.count ? file->lines.at[line - 1] : "";
}

static inline int build_file_last_line(const struct build_file *file)
{
    return (int)file->lines.count;
}

// Compilers name a source file by a path from where they ran, which is some folder above the generated file.
// This joins `relative` to the folder that is `levels` above that of `generated`. The caller frees the path.
char *build_file_path_above(const struct build_file *generated, int levels, const char *relative);
enum { BUILD_FILE_MOST_LEVELS = 8 };
