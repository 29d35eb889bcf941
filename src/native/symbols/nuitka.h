// Recognises what Nuitka has built, and translates its native frames.
//
// Nuitka keeps a Python frame for each function, which has its name but not its line. That is all there is in
// a stripped build. With DWARF and the build's folder, the native frames have lines, and take their place.
#pragma once
#include "native/symbols/compiled_python.h"
#include "native/symbols/image.h"

struct nuitka_build {
    bool is_nuitka;
    char *main_source; // the file that Nuitka was given, if the native frames can have lines; else NULL
};

// The caller frees `main_source`.
struct nuitka_build nuitka_inspect(const char *path, const struct image *image);

// As cython_translate. All code but the functions that it translates is COMPILED_SUPPORT.
enum compiled_role nuitka_translate(struct build_files *files, const struct nuitka_build *build,
                                    struct compiled_frame *frame);
