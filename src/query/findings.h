// The rows of the summary.
#pragma once
#include "query/selection.h"

struct finding {
    const char *section, *title, *detail, *next_command;
    // For a finding with a share of the CPU, as the text format lays it out.
    int64_t value;
    const char *name, *place, *note;
};

void findings_add_columns(struct table *out);
void findings_add(struct table *out, struct finding finding);

// A text that lives as long as the profile.
__attribute__((format(printf, 2, 3))) const char *findings_say(const struct selection *selection,
                                                               const char *format, ...);
// The command keeps the query's filters and span, so that it shows the same events.
const char *findings_command(const struct selection *selection, const char *view, const char *option,
                             const char *value);
// Adds nothing if `value` is NULL.
void findings_add_option(buffer *command, const char *option, const char *value);

// The places where threads waited longest, if waits were recorded.
MUST_USE bool findings_add_waits(struct selection *selection, struct table *out, struct error *err);
// The top ranges, and an instance that stands out.
MUST_USE bool findings_add_ranges(struct selection *selection, struct table *out, struct error *err);
