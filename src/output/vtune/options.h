// Parses VTune's command line: `-name value`, `-name=value`, either with two dashes, `-no-name`, short forms,
// and any unambiguous start of a name.
#pragma once
#include "common/base/choice.h"
#include "common/base/intern.h"

enum vtune_option_id {
    // Actions.
    VT_COLLECT,
    VT_REPORT,
    VT_COMMAND,
    VT_FINALIZE,
    VT_HELP,
    VT_VERSION,
    // For any action.
    VT_RESULT_DIR,
    VT_USER_DATA_DIR,
    VT_QUIET,
    VT_SEARCH_DIR,
    // When given to -collect, these are saved as defaults for the result's reports.
    VT_MRTE_MODE,
    VT_CALL_STACK_MODE,
    VT_INLINE_MODE,
    // For collecting.
    VT_KNOB,
    VT_APP_WORKING_DIR,
    VT_TARGET_PID,
    VT_TARGET_PROCESS,
    VT_DURATION,
    VT_START_PAUSED,
    VT_RESUME_AFTER,
    VT_FOLLOW_CHILD,
    VT_STRATEGY,
    VT_DATA_LIMIT,
    VT_RING_BUFFER,
    VT_RETURN_APP_EXITCODE,
    VT_DURATION_TYPE,
    VT_SUMMARY,
    VT_KEEP_SECRETS,
    // For reports.
    VT_GROUP_BY,
    VT_FILTER,
    VT_TIME_FILTER,
    VT_COLUMN,
    VT_SORT_DESC,
    VT_SORT_ASC,
    VT_LIMIT,
    VT_THRESHOLD,
    VT_FORMAT,
    VT_REPORT_OUTPUT,
    VT_CSV_DELIMITER,
    VT_SOURCE_OBJECT,
    VT_REPORT_KNOB,
    // For options that have no effect, or that plait cannot honour. Each one's `help` says why.
    VT_IGNORED,
    VT_REFUSED,
};

struct vtune_option {
    const char *name, *alias; // without a dash; the second may be NULL
    const char *value;        // what help calls it; NULL for a switch
    const char *help;
    enum vtune_option_id id;
};

extern const struct vtune_option vtune_options[];
extern const size_t vtune_option_count;

// An option as the user gave it.
struct vtune_given {
    const struct vtune_option *option;
    const char *value; // of a switch, NULL if it is off
};

// A parsed command line. All zeros at first. It borrows its texts.
struct vtune_call {
    VEC(struct vtune_given) options;
    struct vtune_given action; // such as -collect; its `option` is NULL if none was given
    text_vec operands;
};

// Adds to `out`. `arguments` ends in NULL.
MUST_USE bool vtune_parse(char *const *arguments, struct vtune_call *out, struct error *err);
void vtune_call_fini(struct vtune_call *call);

// The last value given, or else `otherwise`.
const char *vtune_value(const struct vtune_call *call, enum vtune_option_id id, const char *otherwise);
// The last VALUE given as NAME=VALUE to the option `id`, which is -knob or -report-knob; or else `otherwise`.
const char *vtune_knob(const struct vtune_call *call, enum vtune_option_id id, const char *name,
                       const char *otherwise);
// Appends the words of each value of the option, which are separated by commas. They last as long as `texts`.
void vtune_list(const struct vtune_call *call, enum vtune_option_id id, struct interner *texts,
                text_vec *out);
// Parses a number that is not negative. `what` is for the message.
MUST_USE bool vtune_number(const char *text, const char *what, double *out, struct error *err);

// Prints a line on stderr, unless the call is quiet.
__attribute__((format(printf, 2, 3))) void vtune_say(const struct vtune_call *call, const char *format, ...);
