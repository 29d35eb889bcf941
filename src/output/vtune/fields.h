// What VTune groups and filters by. A frame's fields are those of the innermost frame, as in its tables.
#pragma once
#include "output/vtune/costs.h"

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
    // A task's own time has these too.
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

extern const char *const field_titles[FIELD_COUNT];

// The columns that follow a function's metrics.
enum { FUNCTION_DETAILS = 1 << FIELD_MODULE | 1 << FIELD_FULL_NAME | 1 << FIELD_FILE | 1 << FIELD_ADDRESS };

// It lasts as long as the result.
const char *field_text(enum field field, struct result *result, const struct cost_key *key,
                       const struct result_frame *frame);

// The columns of a report's groups: those before its metrics, and a set of those after.
struct grouping {
    enum field leading[FIELD_COUNT];
    size_t count;
    unsigned details;
    bool has_call_stacks;
};

// Adds one by its name, as -group-by has it.
MUST_USE bool grouping_add(struct grouping *grouping, const char *name, struct error *err);
// Whether its rows have the time of tasks.
bool grouping_has_tasks(const struct grouping *grouping);
// False for the time of a frame under tasks, and for that of a task under frames.
bool grouping_takes(const struct grouping *grouping, const struct result *result, const struct cost_key *key);
// For `?`.
void fields_list(buffer *out);

// The cells of a group, with NULL for fields that it does not have. Has no padding.
struct group_texts {
    const char *of[FIELD_COUNT];
};

struct group_texts grouping_texts(const struct grouping *grouping, struct result *result,
                                  const struct cost_key *key, const struct result_frame *frame);
void fields_add_columns(struct sheet *sheet, unsigned fields);
void fields_put(struct sheet *sheet, unsigned fields, const struct group_texts *texts);

struct field_filter {
    enum field field;
    bool negated;
    const char *pattern;
};
typedef VEC(struct field_filter) field_filter_vec;

// The call's options of that kind, which are KEY=VALUE or KEY!=VALUE.
MUST_USE bool fields_parse_filters(const struct vtune_call *call, enum vtune_option_id id,
                                   struct interner *texts, field_filter_vec *out, struct error *err);
// OR within a field, and AND across fields. A task matches all that is inside it.
bool fields_match(const field_filter_vec *filters, struct result *result, const struct cost_key *key,
                  const struct result_frame *frame);
