// Keeps track of the ranges (spans of time that the program marks through NVTX or ITT) that are open in one
// process. It pairs their beginnings with their ends, and says which of them a thread's sample counts for.
//
// NVTX has two styles of range. "Pushed" ones nest on a stack, which each thread has for each domain, in a
// numbered "slot". "Started" ones have an id, and may end in any order and on any thread. A sample counts for
// its thread's pushed and started ranges. But a started range that has been bound to an asyncio task gets
// that task's samples and those of the tasks that it creates, and the range of a generator gets those that
// are taken while the generator runs. A "mark" is a range without duration, and a "label" a range's domain
// and name. Finished ranges go to the "gate", which drops what lies in a pause of the recording, or outside
// the "trigger" range of
// --capture-range.
#pragma once

#include "record/ranges/inheritances.h"
#include "record/ranges/metadata.h"

// A sample that lies in very many ranges counts only for this many of the outermost and the innermost.
enum { OUTERMOST_RANGES = 192, INNERMOST_RANGES = 64, MOST_ENCLOSING = OUTERMOST_RANGES + INNERMOST_RANGES };

struct open_range {
    struct label label;
    uint64_t instance; // unique, and in the order of their beginnings; 0 in a free entry
    // `nested_ns` is the time of the ranges directly inside it.
    int64_t start_ns, nested_ns, payload;
    uint32_t payload_type, depth;
    task_id within;           // the task in which it began, if that had a range open
    uint32_t parent;          // the position, from 1, of the started range that its time is nested in; or 0
    uint64_t parent_instance; // tells whether that position still holds the same range
};

typedef VEC(struct open_range) open_range_vec;

struct started_range {
    struct open_range range;
    uint64_t id;
    uint64_t list;         // the key in `newest` of its thread's or its task's list; 0 for a generator's
    uint64_t order;        // as `instance`, but renewed each time that a generator resumes
    uint32_t older, newer; // the positions of its neighbours in that list
    thread_id thread;
    task_id task;
    int64_t suspended_ns; // 0 unless a generator's is suspended
    // It is a coroutine's, so its time is nested in the range that awaits it.
    bool is_awaited;
    bool may_be_mark; // it becomes a mark if it is never ended
};

// The open ranges of one thread. All zeros at first, except for `thread`.
struct thread_ranges {
    thread_id thread; // its id in the result
    int64_t latest_ns;
    VEC(open_range_vec) slots;
    size_t pushed;      // in all slots together
    id_vec running;     // the positions of the ranges of running generators, the innermost last
    id_vec spare_tasks; // ids that can be used again
    uint64_t
        next_context; // the address of the contextvars.Context of the task that makes the next push or mark
};

// All zeros at first, except for `log`.
struct open_ranges {
    struct range_log *log;
    VEC(struct started_range) started;
    // These refer to started ranges by their position, from 1.
    id_vec spare;
    struct idmap by_id;
    struct idmap newest; // the head of each thread's list and of each task's
    struct metadata_set metadata;
    struct inheritances inheritances;
};

// An open range that a sample counts for.
struct enclosing_range {
    uint64_t order, instance;
    owner_id owner;
    label_id label;
    uint32_t position; // that of a started range, from 1; 0 for a pushed one
};

typedef VEC(struct enclosing_range) enclosing_range_vec;

// What a range or a mark begins with.
struct range_opening {
    struct label label;
    int64_t time_ns, payload;
    enum payload_type payload_type;
};

// The started range at a position, if it is still that instance; else NULL. Accepts the position 0.
static inline const struct started_range *open_ranges_find_instance(const struct open_ranges *ranges,
                                                                    uint32_t position, uint64_t instance)
{
    if (!position || position > ranges->started.count)
        return NULL;
    const struct started_range *started = &ranges->started.at[position - 1];
    return started->range.instance == instance ? started : NULL;
}

void open_ranges_push(struct open_ranges *ranges, struct thread_ranges *thread, uint32_t slot,
                      const struct range_opening *opening);
void open_ranges_pop(struct open_ranges *ranges, struct thread_ranges *thread, uint32_t slot,
                     int64_t time_ns);
// For a pop out of order: moves the range that has `above` others above it to the top of its stack.
void open_ranges_lift(struct thread_ranges *thread, uint32_t slot, size_t above);
void open_ranges_mark(struct open_ranges *ranges, struct thread_ranges *thread,
                      const struct range_opening *opening);
// After records were lost: keeps the first `kept` of a slot's ranges, and fills up to `depth` with
// placeholders.
void open_ranges_resync(struct open_ranges *ranges, struct thread_ranges *thread, uint32_t slot, size_t kept,
                        size_t depth, int64_t time_ns);

// Adds a range whose times the program gives afterwards. No samples count for it.
void open_ranges_put_whole(struct open_ranges *ranges, const struct thread_ranges *thread,
                           const struct range_opening *opening, int64_t end_ns);
// The metadata of the range with this id, or for id 0 of the domain's innermost pushed range. NULL if there
// is no such range, or if it has another payload.
struct metadata *open_ranges_metadata(struct open_ranges *ranges, const struct thread_ranges *thread,
                                      uint64_t domain, uint64_t id);

struct started_range *open_ranges_start(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id,
                                        const struct range_opening *opening);
// Each of these fails if no such range is open.
bool open_ranges_has(const struct open_ranges *ranges, uint64_t id);
bool open_ranges_end(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id, int64_t time_ns);
// Binds a started range to the asyncio task that has this contextvars.Context.
bool open_ranges_bind(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id,
                      uint64_t context);
// An `awaited` range's time is nested in that of the task's range around it.
bool open_ranges_resume(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id, bool awaited);
bool open_ranges_suspend(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id,
                         int64_t time_ns);

// The task with the Context `parent` has created one with the Context `child`, which is in the ranges that
// the parent now is in for as long as they stay open.
void open_ranges_inherit(struct open_ranges *ranges, const struct thread_ranges *thread, uint64_t child,
                         uint64_t parent);

// Appends to the empty `out` the ranges that a sample counts for, from the outermost. `context` is as below.
void open_ranges_list_enclosing(struct open_ranges *ranges, const struct thread_ranges *thread,
                                uint64_t context, enclosing_range_vec *out);
// Whether one of those is still open. `thread` is the one that it was listed for, or NULL if that has ended.
bool open_ranges_is_still_open(const struct open_ranges *ranges, const struct thread_ranges *thread,
                               const struct enclosing_range *range);
// The id of the list of ranges that a sample counts for, if it is taken now. `context` is the address of
// Python's current contextvars.Context, and `outer` has the ranges around those of this thread.
context_id open_ranges_context(struct open_ranges *ranges, const struct thread_ranges *thread,
                               uint64_t context, context_id outer);
// Appends what is open, as it would be if it ended at `time_ns`. With `thread` NULL, the started ones.
void open_ranges_list(const struct open_ranges *ranges, const struct thread_ranges *thread, int64_t time_ns,
                      range_vec *out);
// The same for the ids of their labels, however many they are.
void open_ranges_list_labels(const struct open_ranges *ranges, const struct thread_ranges *thread,
                             id_vec *out);

// Both end the ranges that are still open, as unfinished, and return how many they were.
size_t open_ranges_end_thread(struct open_ranges *ranges, struct thread_ranges *thread, int64_t time_ns);
size_t open_ranges_finish(struct open_ranges *ranges, int64_t time_ns);
