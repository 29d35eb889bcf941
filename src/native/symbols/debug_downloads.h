// Downloads debug files from the debuginfod servers that DEBUGINFOD_URLS names, on threads of its own.
//
// The client library, libdebuginfod, does the work and keeps the cache. It brings libcurl and some thirty
// other libraries with it, so it is loaded only when the first file is asked for.
#pragma once
#include "common/base/error.h"
#include "native/symbols/image.h"

struct debug_download {
    uint32_t id; // as given to debug_downloads_add
    // The receiver frees both. The second is the file in which dwz keeps the DWARF that several debug files
    // share, if the first needs one. Each is NULL if no server has it, or if its download has failed.
    struct image *file, *supplement;
    struct error failure; // its message is empty if there is none
    bool was_cancelled;
};

// Gets each download once, on any thread. It may not call the functions below.
typedef void debug_download_receiver(void *context, const struct debug_download *download);

struct debug_downloads;

// NULL if DEBUGINFOD_URLS names no server.
struct debug_downloads *debug_downloads_new(debug_download_receiver *receive, void *context);
// Does not wait. `build_id` is in hex.
void debug_downloads_add(struct debug_downloads *downloads, const char *build_id, uint32_t id);
// The receiver gets all unfinished downloads at once, as cancelled. So it does any that are added later.
void debug_downloads_cancel(struct debug_downloads *downloads);
// Call debug_downloads_cancel first. Waits at most two seconds for the threads. Accepts NULL.
void debug_downloads_free(struct debug_downloads *downloads);
