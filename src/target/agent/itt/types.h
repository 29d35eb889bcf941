// The structures of Intel's ITT annotation API, which pass between the libraries that use it ("clients") and
// the tool that records it (the "collector"). Each client links a copy of Intel's stub, so these layouts are
// fixed.
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

struct itt_id {
    uint64_t words[3];
};

// A client makes handles by itself until it has loaded the collector. `number` and `ours` are reserved for
// the collector, and start as zeros.
struct itt_string {
    const char *text;
    const void *wide_text;
    _Atomic int number;
    _Atomic uint64_t ours;
    const void *next;
};

struct itt_domain {
    int is_enabled; // or else the client skips its calls
    struct itt_string name;
};

enum itt_type { ITT_UNTYPED, ITT_U64, ITT_S64, ITT_U32, ITT_S32, ITT_U16, ITT_S16, ITT_FLOAT, ITT_DOUBLE };

struct itt_counter {
    const char *name;
    const void *wide_name;
    const char *domain;
    const void *wide_domain;
    int type;
    long index;
    int number;
    _Atomic uint64_t ours;
    const void *next;
};

struct itt_slot {
    const char *name; // NULL in the last
    void **function;
    void *first_call, *without_collector;
    int group;
};

struct itt_client {
    unsigned char magic[8];
    unsigned long version[3];
    long locks[3];
    pthread_mutex_t mutex;
    void *library, *error_handler, *library_path;
    const struct itt_slot *slots;
};

struct itt_section {
    const char *name;
    int type;
    size_t flags;
    uint64_t address;
    size_t size, file_offset;
};

struct itt_module {
    unsigned version;
    struct itt_id id;
    int type;
    const char *name;
    const void *bytes;
    size_t size;
    const struct itt_section *sections;
    size_t section_count;
};

// One of the collector's functions. A list of them ends in an empty row.
struct itt_function {
    const char *name; // without "__itt_"
    void *function;
};

extern const struct itt_function itt_task_functions[], itt_value_functions[], itt_sync_functions[],
    itt_module_functions[];
