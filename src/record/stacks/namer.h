// Symbolises native addresses: it finds their functions, files and lines in symbol tables and DWARF. It has a
// thread of its own, so that reading a large library never delays the reading of samples. It hands the names
// to the catalog, which writes them to the result under each address's id, its "location".
#pragma once
#include "native/symbols/image.h"
#include "native/symbols/nuitka.h"
#include "record/core/catalog.h"

// These must stay as they are until the namer is freed.
struct named_library {
    module_id id;
    char *path;
    struct image *image;
    // Whose code it is: the user's, a library's, CPython's or plait's own.
    enum frame_origin origin;
    char *module, *package; // such as "pandas._libs.lib" and "pandas", or "libc.so.6" and "[system]"
    struct nuitka_build nuitka;
};

struct namer;

// NULL if the thread cannot start.
struct namer *namer_new(struct catalog *catalog, const text_vec *search_dirs);
void namer_add(struct namer *namer, const struct named_library *library, uint64_t address,
               location_id location);

struct namer_backlog {
    size_t addresses; // that are still without a name
    size_t downloads; // of debug files from debuginfod. When one arrives, its library is named again
};

// For when the run is over. Waits a while, and returns what is left to do.
struct namer_backlog namer_wait(struct namer *namer, int64_t timeout_ns);
// Gives up the downloads that are left, with a warning.
void namer_cancel_downloads(struct namer *namer);
// From now on, leaves out source lines and inlined functions.
void namer_skip_source_lines(struct namer *namer);
// Names the addresses that are left first, but waits for no download. Accepts NULL.
void namer_free(struct namer *namer);
