// A result, opened for reading. All but the events and the source text is loaded at once, and every
// id in it has been checked, so arrays can be indexed by them. Index 0 of each array is "none".
// A result that is still being recorded is seen as it was when opened. One thread at a time.
#pragma once
#include "base/buffer.h"
#include "base/intern.h"
#include "store/database.h"
#include "store/model.h"

enum { PROFILE_ABSENT = -1 };

// Texts are interned, so equal ones are equal pointers. One that is unknown is "".
struct profile_function {
    const char *name, *module;
    uint32_t file;
    int32_t line; // where it is defined
    enum frame_kind kind;
    enum frame_origin origin;
};

struct profile_frame {
    uint32_t function, file;
    int32_t line;
};

// An address or a Python line. Its first frame is the real function; the rest are inlined.
struct profile_location {
    uint32_t first_frame, frame_count;
};

struct profile_stack {
    uint32_t parent, location;
};

// One program of a process: after an exec the process has another.
struct profile_process {
    int64_t pid, rank, start_ns, end_ns; // pid 0 stands for processes that plait could not enter
    bool after_exec;
    const char *name, *command, *host, *python;
};

struct profile_thread {
    uint32_t process;
    int64_t tid, start_ns, end_ns; // tid 0 stands for threads that plait did not see
    const char *name;
};

struct profile_warning {
    const char *code, *message;
};

struct profile {
    const char *path, *command, *folder;
    int64_t start_unix_ns, elapsed_ns, interval_ns, lost_samples, lost_records;
    int64_t exit_code, signal; // or PROFILE_ABSENT
    int64_t oom_killed, complete;

    text_vec files;
    VEC(struct profile_function) functions;
    VEC(struct profile_frame) frames;
    VEC(struct profile_location) locations;
    VEC(struct profile_stack) stacks;
    VEC(struct profile_process) processes;
    VEC(struct profile_thread) threads;
    VEC(struct profile_warning) warnings; // has no "none"

    struct interner texts;
    sqlite3 *database;
    int64_t last_chunk;
};

MUST_USE bool profile_open(const char *path, struct profile **out, struct error *err);
void drop_profile(struct profile **profile);

// The function for a marker such as MARKER_GC, which is added if the result lacks it.
uint32_t profile_marker(struct profile *profile, const char *name);

// Calls `visit` with the events of one kind, in the order in which they were recorded, leaving out
// only some of those that lie outside [from_ns, to_ns].
MUST_USE bool profile_scan(struct profile *profile, enum event_kind kind, int64_t from_ns, int64_t to_ns,
                           void (*visit)(void *context, const struct event *event), void *context,
                           struct error *err);

// Fails if the file's text was not embedded.
bool profile_source(struct profile *profile, uint32_t file, buffer *out);
