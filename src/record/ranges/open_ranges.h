// The ranges that are open in one process. It pairs their beginnings with their ends, and says which
// of them hold a thread's sample.
//
// A pushed range holds its thread's samples. So does a started one, unless it has been bound to an
// asyncio task, when it holds that task's, or is a generator's, when it holds them while that runs.
#pragma once

#include "record/ranges/metadata.h"

struct open_range {
    struct label label;
    uint64_t instance; // unique, and in the order of their beginnings; 0 in a free entry
    int64_t start_ns, nested_ns, payload;
    uint32_t payload_type, depth;
    task_id within;
    uint32_t parent; // a started range, counting from 1, that its time is nested in
    uint64_t parent_instance;
};

typedef VEC(struct open_range) open_range_vec;

struct started_range {
    struct open_range range;
    uint64_t id;
    uint64_t list;  // the key of its list in `newest`; 0 for a generator's
    uint64_t order; // as `instance`, but anew at each resume
    uint32_t older, newer;
    thread_id thread;
    task_id task;
    int64_t suspended_ns; // 0 unless a generator's is suspended
    bool is_awaited;
    bool may_be_mark; // it is one unless it is ended
};

// One thread's. All zeros, but for `thread`.
struct thread_ranges {
    thread_id thread; // its id in the result
    int64_t latest_ns;
    VEC(open_range_vec) slots;
    size_t pushed;
    id_vec running; // generators' ranges, the innermost last
    id_vec spare_tasks;
    uint64_t next_context; // of the task in which the next push or mark is made
};

// All zeros, but for `log`.
struct open_ranges {
    struct range_log *log;
    VEC(struct started_range) started;
    id_vec spare;
    struct idmap by_id;
    struct idmap newest; // of each thread's list and each task's
    struct metadata_set metadata;
};

// What a range or a mark begins with.
struct range_opening {
    struct label label;
    int64_t time_ns, payload;
    enum payload_type payload_type;
};

void open_ranges_push(struct open_ranges *ranges, struct thread_ranges *thread, uint32_t slot,
                      const struct range_opening *opening);
void open_ranges_pop(struct open_ranges *ranges, struct thread_ranges *thread, uint32_t slot,
                     int64_t time_ns);
// Before a pop: brings the range that has `above` others above it to the top.
void open_ranges_lift(struct thread_ranges *thread, uint32_t slot, size_t above);
void open_ranges_mark(struct open_ranges *ranges, struct thread_ranges *thread,
                      const struct range_opening *opening);
// After a loss: keeps the first `kept` of a slot's ranges, and fills up to `depth` with placeholders.
void open_ranges_resync(struct open_ranges *ranges, struct thread_ranges *thread, uint32_t slot, size_t kept,
                        size_t depth, int64_t time_ns);

// One whose times the program gives afterwards. It holds no samples.
void open_ranges_put_whole(struct open_ranges *ranges, const struct thread_ranges *thread,
                           const struct range_opening *opening, int64_t end_ns);
// That of the range with this id, or with 0 of the domain's innermost pushed one. NULL if there is no such
// range, or it has another payload.
struct metadata *open_ranges_metadata(struct open_ranges *ranges, const struct thread_ranges *thread,
                                      uint64_t domain, uint64_t id);

struct started_range *open_ranges_start(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id,
                                        const struct range_opening *opening);
// Each of these fails if no such range is open.
bool open_ranges_has(const struct open_ranges *ranges, uint64_t id);
bool open_ranges_end(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id, int64_t time_ns);
bool open_ranges_bind(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id,
                      uint64_t context);
// An `awaited` range's time is nested in that of the task's range around it.
bool open_ranges_resume(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id, bool awaited);
bool open_ranges_suspend(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id,
                         int64_t time_ns);

// The id of the context of a sample that was taken now, under Python's `context`, inside the context `outer`.
context_id open_ranges_context(struct open_ranges *ranges, const struct thread_ranges *thread,
                               uint64_t context, context_id outer);
// Appends what is open, as it would be if it ended at `time_ns`. With `thread` NULL, the started ones.
void open_ranges_list(const struct open_ranges *ranges, const struct thread_ranges *thread, int64_t time_ns,
                      range_vec *out);
// The same for the ids of their labels, however many they are.
void open_ranges_list_labels(const struct open_ranges *ranges, const struct thread_ranges *thread,
                             id_vec *out);

// Both end what is left as unfinished, and return how much that was.
size_t open_ranges_end_thread(struct open_ranges *ranges, struct thread_ranges *thread, int64_t time_ns);
size_t open_ranges_finish(struct open_ranges *ranges, int64_t time_ns);
