// Translates the frames of Python code that Cython, mypyc or Nuitka has compiled: from the names and lines of
// the generated C to those that its author wrote. The lines come from the C file, which must still be there.
// One thread at a time.
#pragma once
#include "native/symbols/build_files.h"

enum compiled_role {
    COMPILED_NOT_PYTHON,
    COMPILED_FUNCTION,
    COMPILED_SUPPORT, // a wrapper or a helper that the compiler has added
};

// A native frame. It owns its texts, and all but `name` may be NULL. A line of 0 is not known.
struct compiled_frame {
    char *name;
    char *declared_file, *file;
    int declared_line, line;
    char *module; // only for Nuitka, which puts many modules into one file
};

void compiled_frame_fini(struct compiled_frame *frame);

// These take a frame as DWARF describes it, and its symbol. They change what they know better.
enum compiled_role cython_translate(struct build_files *files, const char *symbol,
                                    struct compiled_frame *frame);
enum compiled_role mypyc_translate(struct build_files *files, const char *symbol,
                                   struct compiled_frame *frame);

// For the translators: moves the frame to a file of the author's, which may be NULL.
void compiled_frame_move(struct compiled_frame *frame, const char *file, int declared_line, int line);
// For the translators: takes over `name`.
void compiled_frame_rename(struct compiled_frame *frame, char *name);
