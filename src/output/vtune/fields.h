// The keys of VTune's -group-by and -filter, here called fields, and how VTune spells their values. A field
// such as the module is read from a stack's innermost frame. The thread, the lock and the open ranges come
// from a `cost_key`, under which the metrics were summed. A range is a span of time that the program marks
// through NVTX or ITT. VTune calls it a task, or a frame (as in a video) if the range is named "frame".
#pragma once
#include "analysis/engine/regrouping.h"
#include "output/vtune/metrics.h"

enum field {
    FIELD_FUNCTION,
    FIELD_SOURCE_FUNCTION,
    FIELD_CLASS,
    FIELD_MODULE,
    FIELD_MODULE_PATH,
    FIELD_FULL_NAME,
    FIELD_FILE,
    FIELD_PATH,
    FIELD_LINE,
    FIELD_ADDRESS,
    FIELD_SYNC_OBJECT,
    // The fields from here on need no stack, so they also apply to the duration of a task.
    FIELD_PROCESS,
    FIELD_THREAD,
    FIELD_PID,
    FIELD_TID,
    FIELD_TASK,
    FIELD_TASK_DOMAIN,
    FIELD_FRAME,
    FIELD_FRAME_DOMAIN,
    FIELD_COUNT,
};

_Static_assert((int)FIELD_COUNT <= MOST_CUSTOM_KEYS, "a group has a text for each field");

extern const char *const field_titles[FIELD_COUNT];

// The columns that follow a function's metrics.
enum { FUNCTION_DETAILS = 1 << FIELD_MODULE | 1 << FIELD_FULL_NAME | 1 << FIELD_FILE | 1 << FIELD_ADDRESS };

// A field's value, which lasts as long as the result.
const char *field_text(unsigned field, struct result *result, const struct cost_key *key,
                       const struct result_frame *frame);
// Says which frames make one node of a tree: those with the same function, module and file.
struct frame_label fields_label_frame(struct result *result, const struct result_frame *frame);

// The columns that name a report's groups.
struct grouping {
    enum field leading[FIELD_COUNT]; // those before the metrics
    size_t count;
    unsigned details; // the set of those after the metrics
    bool has_call_stacks;
};

// Adds the fields of one name in -group-by.
MUST_USE bool grouping_add(struct grouping *grouping, const char *name, struct error *err);
// Whether the rows get the columns Task Time and Task Count: the grouping is by task or VTune frame, and by
// no field that needs a stack.
bool grouping_has_tasks(const struct grouping *grouping);
// Gives a group the texts of the grouping's fields. It borrows the grouping.
struct group_namer grouping_namer(const struct grouping *grouping);
// Lists the names, for `-group-by=?`.
void fields_list(buffer *out);

// `fields` is a bit set of enum field. A sheet is a table in VTune's style.
void fields_add_columns(struct sheet *sheet, unsigned fields);
void fields_put(struct sheet *sheet, unsigned fields, const struct group_texts *texts);

// Makes a filter of each option with that id on the command line. Its value is KEY=VALUE or KEY!=VALUE.
MUST_USE bool fields_parse_filters(const struct vtune_call *call, enum vtune_option_id id,
                                   struct interner *texts, custom_filter_vec *out, struct error *err);
