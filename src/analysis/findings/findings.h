// Findings are the rows of the summary: sentences about the run, each with the command to try next.
#pragma once
#include "analysis/engine/selection.h"

struct finding {
    const char *section, *title, *detail, *next_command;
    const char *code; // of a diagnosis, for programs; else the section stands in
    // For a finding with a share of the CPU, as the text format lays it out.
    int64_t value;
    const char *name, *place, *note;
};

void findings_add_columns(struct table *out);
void findings_add(struct table *out, struct finding finding);

// Formats a text, which lives as long as the result. So do the texts of the functions below.
__attribute__((format(printf, 2, 3))) const char *findings_say(const struct selection *selection,
                                                               const char *format, ...);
// The command keeps the query's filters and span, so that it shows the same events.
const char *findings_command(const struct selection *selection, const char *view, const char *option,
                             const char *value);
// Adds nothing if `value` is NULL.
void findings_add_option(buffer *command, const char *option, const char *value);

// For example "1.50 s".
const char *findings_time(const struct selection *selection, int64_t time_ns);
// For example "1.5 GiB".
const char *findings_size(const struct selection *selection, int64_t bytes);
// For example "load (data.py:12)".
const char *findings_function(const struct selection *selection, const struct frame_label *label);
// Whether that time is long in itself, and at least one part in `parts` of the recorded span.
bool findings_matter(const struct selection *selection, int64_t time_ns, int parts);
// A command that shows where that function's CPU time and waits are.
const char *findings_command_about(const struct selection *selection, const char *function);

void findings_add_scalar_loop(struct selection *selection, struct table *out);
// A rank that lags, and MPI's busy waiting.
MUST_USE bool findings_add_ranks(struct selection *selection, struct table *out, struct error *err);

// These need waits. Diagnoses from the places where threads waited, and those places.
MUST_USE bool findings_add_waits(struct selection *selection, struct table *out, struct error *err);
// A task that keeps its event loop from polling.
MUST_USE bool findings_add_blocked_loop(struct selection *selection, struct table *out, struct error *err);
// Too many threads for the CPUs, too few, and spinning.
MUST_USE bool findings_add_cpu_use(struct selection *selection, struct table *out, struct error *err);
const char *findings_describe_use(const struct selection *selection);
// The top ranges, and an instance that stands out.
MUST_USE bool findings_add_ranges(struct selection *selection, struct table *out, struct error *err);

// These need allocations. The peak and its lines, churn, and the next two.
MUST_USE bool findings_add_heap(struct selection *selection, struct table *out, struct error *err);
MUST_USE bool findings_add_killed(struct selection *selection, struct table *out, struct error *err);
MUST_USE bool findings_add_leaks(struct selection *selection, struct table *out, struct error *err);
// "1.5 GiB", or if that was sampled "1.5 GiB ±5%".
const char *findings_estimate(const struct selection *selection, struct estimate estimate);
// The moment that "live" is about: "at the end".
const char *findings_describe_end(const struct selection *selection);
// Says whether allocations were sampled.
const char *findings_describe_sampling(const struct selection *selection);
// Sets `out` to a few sentences on whose those bytes are, which were in use outside the heap at that time.
MUST_USE bool findings_explain_outside_heap(struct selection *selection, int64_t time_ns,
                                            int64_t unexplained_bytes, const char **out, struct error *err);
// The resident size; with allocations also what it is made of, and growth by copy-on-write.
MUST_USE bool findings_add_resident(struct selection *selection, struct table *out, struct error *err);
