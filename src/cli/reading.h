// What the commands that read a result (a recorded profile) have in common: the options that select events,
// and finding and opening the result.
#pragma once
#include "analysis/engine/selection.h"
#include "cli/command.h"

// The ids of the options that reading_parse takes.
enum {
    OPTION_FORMAT,
    OPTION_OUTPUT,
    OPTION_FILTER,
    OPTION_GROUP_BY,
    OPTION_TIME,
    OPTION_FROM,
    OPTION_TO,
    OPTION_FRAMES,
    OPTION_NO_INLINE,
    OPTION_METRIC,
    OPTION_SORT,
    OPTION_LIMIT,
    OPTION_FUNCTION,
    OPTION_FILE,
    OPTION_BIN,
    OPTION_RANGE_FRAMES,
    OPTION_RANGE,
    OPTION_SLOWEST,
    OPTION_SLOWER_THAN,
    OPTION_KEEP_SECRETS,
    OPTION_USER_CODE,
};

#define USER_CODE_HELP "Count that installed package, module or path as your own code; repeatable"

extern const struct option selection_options[];

// One result that a command reads, with the options that say how.
struct reading {
    // The filters, grouping and metric that the options ask for.
    struct query query;
    const char *format, *output; // may be NULL
    int64_t limit;
    text_vec user_code; // the patterns of --user-code
    bool masks_secrets; // passwords and tokens are masked on opening; set this before reading_parse
    struct result *result;
    // The events that the query keeps.
    struct selection selection;
};

// Takes a value of --user-code.
MUST_USE bool reading_add_user_code(text_vec *patterns, const char *pattern, struct error *err);
// Takes the options of a parsed command line into a `reading` that is all zeros.
MUST_USE bool reading_parse(struct reading *reading, const struct call *call, struct error *err);
// Sets `*out`, which the caller frees, to `path`; for a folder, to the newest result in it; for NULL, to the
// newest here.
MUST_USE bool reading_find(const char *path, char **out, struct error *err);
// Appends the results in a folder, or else `path` itself.
void reading_list(const char *path, struct interner *texts, text_vec *out);
// Opens a result, or with NULL the newest here, and selects from it.
MUST_USE bool reading_open(struct reading *reading, const char *path, struct error *err);
// Prints warnings on stderr, for the formats that have no place for them.
void reading_print_warnings(const warning_vec *warnings);
// Says how many secrets were masked, if any were.
void reading_print_masked(int64_t count);
void reading_fini(struct reading *reading);
