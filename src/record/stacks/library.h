// An executable or shared library that some process has mapped, and what is known about each
// address in it that a stack has passed through. Shared by all processes.
#pragma once
#include <elfutils/libdw.h>

#include "common/cpython/runtime.h"
#include "native/symbols/code_range.h"
#include "native/unwind/decode.h"
#include "record/core/recording.h"
#include "record/jit/cpython_trace.h"
#include "record/pools/runtimes.h"

// What is known about one code address.
struct site {
    const struct unwind_rule *from_cfi;  // from the call frame information; or NULL
    const struct unwind_rule *from_code; // from the instructions; or NULL. site_decode sets this
    location_id location;                // its id in stored stacks; 0 until a stack has it
    // In a thread pool's library: whether this code works, spins or manages threads.
    enum pool_activity activity;
    bool decoded;                    // site_decode has been tried
    bool follows_call;               // so it can be a return address
    bool in_eval_loop, in_collector; // of CPython: its bytecode loop, and its garbage collector
};

struct site_table {
    struct idmap by_address;
    VEC(struct site *) sites;
};

struct library {
    struct code_reader reader;
    // Its path, its ELF image, and its `origin`: the user's, a library, CPython or plait's own (the agent).
    struct named_library named;
    Dwarf_CFI *cfi;
    struct site_table sites;
    // Whether it runs a thread pool, as OpenMP does.
    struct pool_runtime pool;
    // If it is greenlet's module: the function in which each greenlet begins.
    struct code_range greenlet_entry;

    // If it is a Python interpreter.
    struct cpython_symbols python;
    code_range_vec eval_loop;        // the function, and its `.cold` part
    code_range_vec collector;        // the garbage collector; empty if it was not found
    code_range_vec shutdown;         // the function that shuts it down
    struct idmap shutdown_locations; // the set of those in that function
    bool has_jit;
    struct cpython_jit_tables jit_tables;
};

// The library with this inode, opened by the first of `paths` that leads to it; NULL if none does.
// `path` is where the process found it. An inode of 0 means the vDSO.
struct library *library_find(struct recording *recording, const char *path, uint64_t inode,
                             const char *const *paths, size_t path_count);
// Opens the file in the same way, without keeping it as a library.
struct image *library_open_image(uint64_t inode, const char *const *paths, size_t path_count);
void library_free(struct library *library);

// A frame's address is a return address, unless that frame was interrupted.
struct site *library_site(struct recording *recording, struct library *library, uint64_t address,
                          bool interrupted);

// Call this when an address in the library gets its location.
void library_note_location(struct library *library, uint64_t address, location_id location);

// The same as library_site for code that is in no library. Sites stay in place until the table is emptied.
struct site *site_table_find(struct site_table *table, const struct code_reader *reader, uint64_t address,
                             bool interrupted, bool *added);
void site_table_fini(struct site_table *table);
// A copy that lasts as long as the recording.
const struct unwind_rule *site_keep_rule(struct recording *recording, struct unwind_rule *rule);
void site_decode(struct recording *recording, struct site *site, const struct code_reader *reader,
                 uint64_t address);
