// Describes the rows of each kind of event in a result file. A row is an array of 64-bit integers, and its
// descriptor says what each of them means. Writing, reading, merging, --keep-last and SQL all work from the
// descriptors, so a new kind needs no code in any of them. kinds.inc lists the kinds.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum event_kind {
#define EVENT_KIND(name, number, descriptor) name = (number),
#include "store/events/kinds.inc"
#undef EVENT_KIND
    EVENT_KIND_END,
};

_Static_assert(EVENT_KIND_END <= 32, "a set of kinds is an unsigned int, with a bit for each");

enum { EVENT_MOST_COLUMNS = 16 };

// Every row begins with these three columns.
enum { EVENT_TIME_COLUMN, EVENT_DURATION_COLUMN, EVENT_THREAD_COLUMN };

// What a column holds. A reader refuses a file in which a value does not fit its role.
enum column_role {
    ROLE_NUMBER,   // any 64 bits
    ROLE_AMOUNT,   // a count, a size or an enum: never negative, and below the column's limit
    ROLE_TIME,     // nanoseconds from the start of the recording, which a merge shifts
    ROLE_DURATION, // nanoseconds
    // These are ids, which a merge renumbers. 0 means none.
    ROLE_THREAD,
    ROLE_STACK,
    ROLE_CONTEXT, // the NVTX ranges that are open at the event
    ROLE_LABEL,   // the name and attributes of a range, a mark or a counter
    ROLE_OBJECT,  // what is waited for
    ROLE_TASK,    // an asyncio task or a generator
    // These come as a pair, in this order: an enum payload_type, and a value of that type.
    ROLE_PAYLOAD_TYPE,
    ROLE_PAYLOAD,
};

struct event_column {
    const char *name; // without a unit of time: SQL shows a time or a duration in seconds, as NAME_s
    enum column_role role;
    int64_t limit; // for ROLE_AMOUNT; 0 if it has no limit of its own
};

// The struct of store/file/model.h that a row begins with.
enum row_type {
    ROW_EVENT, // a struct event, which more columns may follow
    ROW_HEAP,  // a struct heap_event, which also begins with a struct event
    ROW_RANGE, // a struct range_event
};

// --keep-last discards the events that are older than a given time. This is what stays of them.
enum carry_over {
    CARRY_NOTHING,
    CARRY_LAST_ROW,   // the newest row for each thread and label, since its value still holds
    CARRY_LIVE_BYTES, // for ROW_HEAP: the bytes that have not been freed
};

struct event_descriptor {
    enum row_type row_type;
    size_t width; // the number of columns
    struct event_column columns[EVENT_MOST_COLUMNS];
    enum carry_over carry_over;
    // The table that `plait query` and the SQLite export make of this kind, or NULL. Only for ROW_EVENT.
    const char *sql_table;
};

// The width of a row that has this struct.
#define WIDTH_OF(type) (sizeof(type) / sizeof(int64_t))

// The columns of a struct event. The name and role of its value differ from kind to kind.
// clang-format off
#define COLUMNS_OF_EVENT(value_name, value_role) \
    {"time", ROLE_TIME, 0}, {"duration", ROLE_DURATION, 0}, {"thread", ROLE_THREAD, 0}, \
    {"stack", ROLE_STACK, 0}, {"context", ROLE_CONTEXT, 0}, {value_name, value_role, 0}
// clang-format on

extern const struct event_descriptor plain_descriptor;
// By kind. NULL for a number that no kind has.
extern const struct event_descriptor *const event_descriptors[EVENT_KIND_END];

// A number that no kind has counts as a plain event, so that a loop over the kinds need not skip it.
static inline const struct event_descriptor *event_descriptor(enum event_kind kind)
{
    bool is_known = (unsigned)kind < EVENT_KIND_END && event_descriptors[kind];
    return is_known ? event_descriptors[kind] : &plain_descriptor;
}

static inline size_t event_width(enum event_kind kind)
{
    return event_descriptor(kind)->width;
}

// Whether the rows are about a cohort: the heap blocks that one stack allocated in one slice of time.
static inline bool event_is_of_cohort(enum event_kind kind)
{
    return event_descriptor(kind)->row_type == ROW_HEAP;
}

// Whether any column of the kind has that role.
bool event_has_role(enum event_kind kind, enum column_role role);
