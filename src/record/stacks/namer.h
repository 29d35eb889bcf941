// Symbolises native addresses: it finds their functions, files and lines in symbol tables and DWARF. It has a
// thread of its own, so that reading a large library never delays the reading of samples. It hands the names
// to the catalog, which writes them to the result under each address's id, its "location".
#pragma once
#include "native/symbols/image.h"
#include "record/core/catalog.h"

// These must stay as they are until the namer is freed.
struct named_library {
    module_id id;
    char *path;
    struct image *image;
    // Whose code it is: the user's, a library's, CPython's or plait's own.
    enum frame_origin origin;
};

struct namer;

// NULL if the thread cannot start.
struct namer *namer_new(struct catalog *catalog, const text_vec *search_dirs);
void namer_add(struct namer *namer, const struct named_library *library, uint64_t address,
               location_id location);
// For when the run is over. Waits a while, and returns how many addresses are still without a name.
size_t namer_wait(struct namer *namer, int64_t timeout_ns);
// From now on, leaves out source lines and inlined functions.
void namer_skip_source_lines(struct namer *namer);
// Finishes the work first. Accepts NULL.
void namer_free(struct namer *namer);
