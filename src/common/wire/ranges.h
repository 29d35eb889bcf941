// How a program's NVTX and ITT calls travel from the agent (plait's library inside the profiled program) to
// the recorder (the plait process that writes the result). Most are about ranges: spans of time that the
// program marks, by a push and a pop or by a start and an end. A mark is a single instant. Times in "ticks"
// are the processor's counter, or CLOCK_MONOTONIC where that is not used.
//
// Pushes, pops and marks are many, so each thread writes them to a block of its own, without an atomic
// operation. Blocks come from a pool behind the process's ring buffer, and each is announced in the ring.
// Everything else goes through the ring, with the place that its thread had reached in its block. The
// recorder reads a block that far before it takes the record, which puts both in one order.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    WIRE_BLOCK_WORDS = 1023,
    WIRE_MOST_BLOCKS = 4096,
    WIRE_SLOTS = 64, // domains in which one thread can have pushed ranges at once
    WIRE_LONGEST_TEXT = 4096,
    WIRE_LARGEST_PAYLOAD = 64 << 10,
    WIRE_MOST_ENTRIES = 256, // of a schema, which describes the fields of a payload
    WIRE_PID_SHIFT = 40,     // in the id of a started range
};

struct wire_block {
    _Atomic uint64_t used;
    uint64_t words[WIRE_BLOCK_WORDS];
};

enum { WIRE_NO_BLOCK = 0, WIRE_PLACE_UNKNOWN = UINT16_MAX };

// A position in a thread's stream of pushes, pops and marks: its block, and how many words of it are written.
struct wire_place {
    uint16_t block; // counts from 1; WIRE_PLACE_UNKNOWN while pushes or pops are missing
    uint16_t used;
};

enum wire_action {
    // These three fit into a block.
    WIRE_PUSH,
    WIRE_POP, // in the ring, of the range that has `id` others above it

    WIRE_MARK,
    WIRE_START,
    WIRE_END,
    WIRE_BIND,    // range `id` belongs to the asyncio task with the context `argument`
    WIRE_IN_TASK, // so does the thread's next push or mark
    WIRE_RESUME,  // range `id` is a generator's, which now runs; with a label, it starts if need be
    WIRE_SUSPEND, // that generator has yielded
    WIRE_RETURN,  // an end, of a range that may never have started
    WIRE_RESYNC,  // after a loss: the slot has `argument` open ranges, and the outermost `id` are unchanged
    WIRE_EVENT,   // a start, which is a mark if no end follows
    WIRE_SPAN,    // a whole range, from the ticks `id` to the ticks `argument`
    // In these, `label` is a domain. The parts of a description are a key and its values.
    WIRE_IDENTIFY,     // the innermost pushed range goes by `id`
    WIRE_DESCRIBE,     // adds to the payload of range `id`, or with 0 of the innermost pushed one
    WIRE_DESCRIBE_RUN, // describes the whole run, and no range
    // In these, `id` is the address of a contextvars.Context.
    WIRE_INHERIT,     // it is that of a new task, which the task with the context `argument` has created
    WIRE_CONTEXT_END, // it is being freed
};

// In the `argument` of WIRE_RESUME. WIRE_AWAITED means that the function is a coroutine.
enum wire_resume_flag { WIRE_FIRST_RUN = 1, WIRE_AWAITED = 2 };

// A frame's address serves as the id of the range that --range-function gives it. The top bit sets it apart
// from the ids that the agent gives to nvtxRangeStart, which begin with a pid.
static inline uint64_t wire_range_of_frame(uint64_t frame)
{
    return frame | UINT64_C(1) << 63;
}

enum wire_payload {
    WIRE_NO_PAYLOAD,
    WIRE_SIGNED,
    WIRE_UNSIGNED,
    WIRE_DOUBLE,
    WIRE_PARTS, // as many as the value says follow the record, each a wire_part and its bytes
};

struct wire_range {
    uint64_t ticks, label, id;
    uint64_t argument; // the payload's value, unless the action says otherwise
    int32_t tid;
    struct wire_place place;
    uint8_t action, payload, slot; // `slot` numbers the domain within its thread; see WIRE_SLOTS
};

// In a block: a word of all the small fields, then the label unless it is a pop, then any payload.
enum { WIRE_PAYLOAD_SHIFT = 2, WIRE_SLOT_SHIFT = 4, WIRE_TICKS_SHIFT = 10 };

struct wire_part {
    uint64_t schema, size;
};

// A handle of a domain or string is a hash of its text, so the agent keeps no table, and a fork child's
// handles stay good. A label is a hash too, and stands for all of a range's attributes but its payload. The
// default domain's handle is 0. The low bits of a domain's handle are flags: the user's options exclude it,
// or it is the default domain and was asked for by name.
enum { WIRE_EXCLUDED = 1, WIRE_NAMED_DEFAULT = 2, WIRE_DOMAIN_FLAGS = 3 };

// What a wire_name names. WIRE_FUNCTION_FOUND is a function that --range-function has matched, and the SYNC
// ones are for ITT's synchronisation objects.
enum wire_named {
    WIRE_STRING,
    WIRE_CATEGORY,
    WIRE_THREAD,
    WIRE_FUNCTION_FOUND,
    WIRE_SYNC_TYPE,
    WIRE_SYNC_NAME
};

// Followed by the text.
struct wire_name {
    uint64_t handle; // for a category its domain's; for an object of ITT's its address
    uint32_t number; // of a category, or a thread's id
    enum wire_named what;
};

// Followed by the message, unless that is registered.
struct wire_label {
    uint64_t label, domain, registered;
    uint32_t category, color, has_color;
};

// Followed by its entries. Numbers are NVTX's own.
struct wire_schema {
    uint64_t domain, id, type, static_size, alignment;
};

// How to read a counter's values.
struct wire_semantics {
    uint64_t is_given, flags, scale_numerator, scale_denominator;
    char unit[32];
};

// Followed by its path below the parent.
struct wire_scope {
    uint64_t domain, id, parent;
};

// One field of a schema.
struct wire_entry {
    uint64_t flags, type, detail, offset, scope;
    struct wire_semantics semantics;
    char name[64];
};

struct wire_counter {
    uint64_t domain, id, schema, scope, clock;
    struct wire_semantics semantics;
    char name[256];
};

// Whether a value replaces the counter's or is added to it, or the counter's semantics decide.
enum wire_counting { WIRE_AS_DEFINED, WIRE_SETS, WIRE_ADDS };

// Followed by one or more values, laid out by `schema`, or if that is 0 by the counter's.
struct wire_count {
    uint64_t domain, id, schema;
    int64_t time_ns, their_time; // the second is the program's own timestamp
    int32_t tid;
    uint8_t has_their_time, is_zero, counting;
};

// Misuses of NVTX or ITT, and limits that were reached. Each kind is counted, and gives a warning.
enum wire_oddity {
    WIRE_NULL_ATTRIBUTES,
    WIRE_TEXT_CUT,
    WIRE_PAYLOAD_CUT,
    WIRE_POP_WITHOUT_PUSH,
    WIRE_OTHER_TOOL,          // the environment names another NVTX tool
    WIRE_CALLS_MISSED,        // by --range-function
    WIRE_OTHER_COLLECTOR,     // the environment names another ITT collector
    WIRE_ITT_LEFT_OUT,        // ITT calls that plait does not record
    WIRE_ANNOTATION_COMPILED, // torch.compile has compiled an annotated function
    WIRE_NESTED_DEEPLY,       // annotated generators
    WIRE_NVTX_LEFT_OUT,       // NVTX events with timestamps of their own
    WIRE_ODDITY_COUNT,
};
