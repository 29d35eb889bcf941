// Fills the columns that the SQL tables of events have in common: threads, stacks, the objects of waits, and
// payloads (values that the program attached to NVTX ranges).
#pragma once
#include "analysis/engine/selection.h"
#include "analysis/sql/inserts.h"

#define SQL_THREAD_COLUMNS "pid INTEGER, tid INTEGER, thread TEXT"
#define SQL_EVENT_COLUMNS \
    "time_s REAL, " SQL_THREAD_COLUMNS ", stack INTEGER, function TEXT, module TEXT, range TEXT, domain " \
    "TEXT"
// These come after the columns of a table's own.
#define SQL_LAST_EVENT_COLUMNS "package TEXT"

// A stack of the result, as --frames shows it.
struct shown_stack {
    uint32_t id;                         // in the table `stacks`; stacks that look alike share one
    struct frame_label leaf, user_frame; // the second is the innermost of the user's own code, if any
};

// All zeros at first, but for the first two fields.
struct event_cells {
    struct selection *selection;
    struct inserts *stack_rows; // gets the frames of each stack when it is first met
    struct interner distinct_stacks;
    VEC(struct shown_stack) stacks; // by their ids in the result
    const char *package;            // of the row that has been begun
};

// Which frame of its stack an event's `function`, `module` and `package` name.
enum named_frame { NAME_LEAF, NAME_USER_FRAME };

// Valid until the next call.
const struct shown_stack *event_cells_stack(struct event_cells *cells, stack_id stack);
// Fills SQL_EVENT_COLUMNS.
void event_cells_begin_row(struct event_cells *cells, struct inserts *row, const struct event *event,
                           enum named_frame named);
// Fills SQL_LAST_EVENT_COLUMNS.
void event_cells_end_row(const struct event_cells *cells, struct inserts *row);
void event_cells_fini(struct event_cells *cells);

// Fills SQL_THREAD_COLUMNS.
void event_cells_thread(struct inserts *row, const struct result *result, thread_id thread);
// The object's name, or else its type.
void event_cells_object(struct inserts *row, const struct result *result, object_id object);
// A number, JSON text or NULL, as the type says.
void event_cells_payload(struct inserts *row, struct result *result, int64_t type, int64_t payload);
