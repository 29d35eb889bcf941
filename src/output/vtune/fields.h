// VTune's keys for groups and filters, here called fields, and how it spells their values. A field of a
// frame, such as the module, is that of a stack's innermost frame.
//
// What plait calls a range is VTune's task, or its frame if the range is named "frame", as in a video.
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
    // From here on they also apply to a task's own duration, which has no stack.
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
// Whether its rows have the time of tasks.
bool grouping_has_tasks(const struct grouping *grouping);
// Gives a group the texts of the grouping's fields. It borrows the grouping.
struct group_namer grouping_namer(const struct grouping *grouping);
// Lists the names, for `-group-by=?`.
void fields_list(buffer *out);

// `fields` is a set.
void fields_add_columns(struct sheet *sheet, unsigned fields);
void fields_put(struct sheet *sheet, unsigned fields, const struct group_texts *texts);

// Makes filters of the call's options with that id, whose values are KEY=VALUE or KEY!=VALUE.
MUST_USE bool fields_parse_filters(const struct vtune_call *call, enum vtune_option_id id,
                                   struct interner *texts, custom_filter_vec *out, struct error *err);
