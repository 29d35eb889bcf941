// A result file, opened for reading. All but the events and the source text is loaded at once, and every id
// in it has been checked, so arrays can be indexed by them. Index 0 of each array is "none". A result that is
// still being recorded is seen as it was when opened. One thread at a time.
//
// A "range" is a span of time that the program marks through NVTX or ITT, and a "domain" is a namespace for
// ranges. With --keep-last, a recording discards its older events.
#pragma once
#include "common/base/buffer.h"
#include "common/base/intern.h"
#include "store/file/database.h"
#include "store/file/model.h"
#include "store/secrets/masker.h"

enum { RESULT_ABSENT = -1 };

// Texts are interned, so equal ones are equal pointers. One that is unknown is "".
struct result_function {
    const char *name, *module;
    file_id file;
    int32_t line; // where it is defined
    enum frame_kind kind;
    enum frame_origin origin; // whose code it is: the user's, a library's, CPython's or plait's
    const char *package;      // read it with result_package
    const char *library;      // the path of the library that native code is in; NULL if that is not known
};

// See store/file/packages.h. A marker belongs to no package, and goes by its own name.
static inline const char *result_package(const struct result_function *function)
{
    if (function->kind == FRAME_MARKER)
        return function->name;
    return function->package ? function->package : "";
}

struct result_frame {
    function_id function;
    file_id file;
    int32_t line;
};

// An address or a Python line. Its first frame is the real function; the rest are inlined.
struct result_location {
    frame_id first_frame;
    uint32_t frame_count;
    uint32_t arithmetic; // flags of enum arithmetic: whether the code is vectorised
    bool is_in_library;  // it is an address in a library's machine code
};

struct result_stack {
    stack_id parent;
    location_id location;
};

// One program of a process: after an exec the process has another.
struct result_process {
    int64_t pid, rank, start_ns, end_ns; // pid 0 stands for processes that plait could not profile
    int64_t unique_pid; // the pid, unless another host or container of a merged result has it too
    // `rank_source` is the kind of launcher that gave the rank, and `pid_space` the inode of the recording's
    // pid namespace.
    int64_t parent_pid, rank_source, pid_space;
    process_id replaces; // the program before its exec
    const char *name, *command, *host, *python;
};

struct result_thread {
    process_id process;
    int64_t tid, start_ns, end_ns; // tid 0 stands for threads that plait did not see
    const char *name;
};

struct result_warning {
    const char *code, *message;
};

typedef VEC(struct result_warning) warning_vec;

// A name in a domain, whatever its colour and category.
struct result_range {
    const char *domain, *name;
};

// A range's name with the attributes that the program gave it.
struct result_label {
    range_id range;
    uint32_t category;         // 0 for none, or for one with a name
    const char *category_name; // may be NULL
    int64_t color;             // ARGB, or RESULT_ABSENT
    const char *unit;
    bool is_counter;
};

// The ranges that were open at an event, as a linked list from the innermost.
struct result_context {
    context_id parent;
    range_id range;
    range_path_id path;
    owner_id owner; // the thread or the asyncio task that has the range open
};

// The same without their owners.
struct result_path {
    range_path_id parent;
    range_id range;
};

// What a thread can wait for. Its name is a path or an address, if it has one.
struct result_object {
    const char *type, *name;
};

struct result_pause {
    int64_t start_ns, end_ns;
};

// A number of ranges of one thread that are alike: they differ only in their start, their task and their
// payload.
struct like_ranges {
    struct range_event first;
    int64_t count;
};

// A compressed run of events of one kind, which is unpacked when a scan needs it.
struct result_chunk {
    int64_t id, kind, start_ns, end_ns;
    size_t count;
    int64_t *rows;                  // unpacked, if they are cached
    VEC(struct like_ranges) folded; // the cache for ranges, in which those that are alike are one entry
    bool is_varied;                 // so few are alike that folding would gain nothing
};

// The tables of which --keep-last deletes rows.
enum sparse_table {
    SPARSE_PROCESSES,
    SPARSE_THREADS,
    SPARSE_CONTEXTS,
    SPARSE_OBJECTS,
    SPARSE_STACKS,
    SPARSE_LABELS,
    SPARSE_COUNT
};

struct result {
    const char *path, *command, *folder, *system;
    int64_t start_unix_ns, elapsed_ns, interval_ns, lost_samples, lost_records;
    int64_t exit_code, signal; // or RESULT_ABSENT
    // `complete`: the recording was finished. `snapshot`: this is a copy of one that was running.
    // `stalled_ns`: the time that the program's threads waited for plait to catch up.
    int64_t oom_killed, complete, snapshot, lost_ranges, stalled_ns, has_waits;
    int64_t cpus, memory_limit; // that the program was given; the second is 0 without a limit
    int64_t memory_interval;    // bytes between sampled allocations; 0 if none were recorded
    int64_t lost_allocations;
    int64_t secrets_masked;                  // before the file was written
    int64_t keep_last_ns, kept_from_ns;      // of --keep-last; else 0
    int64_t attached_pid, waits_are_sampled; // both 0 if plait started the program
    int64_t job_size;                        // in ranks; 0 if that is not known
    int64_t main_process;                    // whose exit status it is
    int64_t result_count;                    // 1, unless it was merged
    int64_t clock_error_ns;                  // between its hosts; or RESULT_ABSENT

    text_vec files;
    VEC(struct result_function) functions;
    VEC(struct result_frame) frames;
    VEC(struct result_location) locations;
    VEC(struct result_stack) stacks;
    VEC(struct result_process) processes;
    VEC(struct result_thread) threads;
    VEC(struct result_range) ranges;
    VEC(struct result_label) labels;
    VEC(struct result_context) contexts;
    VEC(struct result_path) paths;
    VEC(struct result_object) objects;

    // In these arrays, index 0 is an ordinary element.
    text_vec module_paths;
    text_vec user_code; // the patterns of --user-code that were applied as it was opened
    warning_vec warnings;
    VEC(struct result_pause) pauses;
    VEC(struct result_chunk) chunks;
    VEC(struct range_event) open_ranges;
    VEC(struct wait_event) open_waits;

    size_t room_for_chunks; // the bytes left for caching chunks; a reader that scans often sets this
    struct interner texts;
    struct idmap indices[SPARSE_COUNT]; // by the ids in the file, if it has gaps
    sqlite3 *database;
    sqlite3_stmt *payload_query;
    struct masker *masker; // NULL, unless secrets are masked as they are read
};

MUST_USE bool result_open(const char *path, struct result **out, struct error *err);
// The same, but any secrets that the file still holds are masked in all that is read from it.
MUST_USE bool result_open_masked(const char *path, struct result **out, struct error *err);
void drop_result(struct result **result);

// Those that were masked as the file was written, and those masked so far as it is read.
static inline int64_t result_count_secrets(const struct result *result)
{
    return result->secrets_masked + (result->masker ? result->masker->count : 0);
}

// The function for a marker such as MARKER_GC, which is added if the result lacks it.
function_id result_marker(struct result *result, const char *name);

// Calls `visit` with the events of one kind, in the order in which they were recorded, including all in
// [from_ns, to_ns] and perhaps some outside it. Waits that are still open come last.
MUST_USE bool result_scan(struct result *result, enum event_kind kind, int64_t from_ns, int64_t to_ns,
                          void (*visit)(void *context, const struct event *event), void *context,
                          struct error *err);

typedef void range_visitor(void *context, const struct range_event *range);

// The same for ranges, those that are still open included, or for the values of counters.
MUST_USE bool result_scan_ranges(struct result *result, enum event_kind kind, int64_t from_ns, int64_t to_ns,
                                 range_visitor *visit, void *context, struct error *err);

struct like_ranges_visitor {
    void (*visit)(void *context, const struct range_event *first, int64_t count);
    bool (*needs_each)(void *context,
                       const struct range_event *first); // whether these must come one by one; may be NULL
    void *context;
    const bool *chosen; // by range: any other may be left out. NULL for all
};

// As result_scan_ranges, but ranges that are alike may come as one, with a count. That is far faster if there
// are millions, and they have been scanned before.
MUST_USE bool result_scan_like_ranges(struct result *result, int64_t from_ns, int64_t to_ns,
                                      struct like_ranges_visitor visitor, struct error *err);

static inline bool result_is_first_thread(const struct result *result, thread_id thread)
{
    return result->threads.at[thread].tid == result->processes.at[result->threads.at[thread].process].pid;
}

static inline range_id result_range_of(const struct result *result, const struct range_event *range)
{
    return result->labels.at[range->label].range;
}

// As JSON; nothing for PAYLOAD_NONE.
void result_add_payload(struct result *result, int64_t type, int64_t payload, buffer *out);
const char *result_payload(struct result *result, int64_t type, int64_t payload);

// Fails if the file's text was not embedded.
bool result_source(struct result *result, file_id file, buffer *out);
