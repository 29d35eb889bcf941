// Findings are the rows of the summary: sentences about the run, each with the command to try next.
// findings.c has the helpers that word them. Each of the other files in this folder looks for one kind of
// problem in the selection (the events that the user's filters keep), and adds its findings to the table
// `out`.
#pragma once
#include "analysis/engine/selection.h"
#include "analysis/engine/tally.h"

struct finding {
    const char *section; // the part of the summary that shows it, such as "diagnoses" or "notes"
    const char *title, *detail, *next_command;
    const char *code; // a stable name for scripts to test; if it is NULL, the section's name is used
    // Some sections are lists, such as that of the top NVTX ranges. These are the cells of such a list's
    // line.
    int64_t value;
    const char *name, *place, *note;
};

void findings_add_columns(struct table *out);
void findings_add(struct table *out, struct finding finding);

// Formats a text, which lives as long as the result (the opened recording). So do the texts of the functions
// below.
__attribute__((format(printf, 2, 3))) const char *findings_say(const struct selection *selection,
                                                               const char *format, ...);
// A `plait report` command. It keeps the query's filters and time span, so that it shows the same events.
const char *findings_command(const struct selection *selection, const char *view, const char *option,
                             const char *value);
// Appends an option to a command, quoted for the shell. Adds nothing if `value` is NULL.
void findings_add_option(buffer *command, const char *option, const char *value);

// For example "1.50 s".
const char *findings_time(const struct selection *selection, int64_t time_ns);
// For example "1.5 GiB".
const char *findings_size(const struct selection *selection, int64_t bytes);
// For example "load (data.py:12)".
const char *findings_function(const struct selection *selection, const struct frame_label *label);
// Whether that time is worth a finding: at least 100 ms, and at least 1/`divisor` of the recorded time.
bool findings_matter(const struct selection *selection, int64_t time_ns, int divisor);
// A command that shows where that function's CPU time and waits are.
const char *findings_command_about(const struct selection *selection, const char *function);
// The entry with the largest `self`, or the first of several such. NULL if the tally is empty.
const struct tally_entry *findings_largest_entry(const struct tally *tally);

// Reports a hot floating-point loop that is not vectorised.
void findings_add_scalar_loop(struct selection *selection, struct table *out);
// Reports a rank that lags behind the others, and MPI's busy waiting.
MUST_USE bool findings_add_ranks(struct selection *selection, struct table *out, struct error *err);
// Lists the ranges that took the most time, and an instance that was much slower than the others.
MUST_USE bool findings_add_ranges(struct selection *selection, struct table *out, struct error *err);

// The following need a recording with waits.

// Reports hangs, contention for locks or the GIL, and slow I/O, and lists where threads waited the most.
MUST_USE bool findings_add_waits(struct selection *selection, struct table *out, struct error *err);
// Reports an asyncio task that keeps its event loop from polling.
MUST_USE bool findings_add_blocked_loop(struct selection *selection, struct table *out, struct error *err);
// Reports too many threads for the CPUs, too few, and spinning.
MUST_USE bool findings_add_cpu_use(struct selection *selection, struct table *out, struct error *err);
// For example "Effective CPU use: 1.50 of 4 CPUs (38%)".
const char *findings_describe_use(const struct selection *selection);

// The following need a recording with allocations.

// Reports the heap's peak, the lines that hold it, and churn (short-lived allocations). It also calls the
// next two functions.
MUST_USE bool findings_add_heap(struct selection *selection, struct table *out, struct error *err);
// Reports what a process held when it was killed.
MUST_USE bool findings_add_killed(struct selection *selection, struct table *out, struct error *err);
// Reports lines whose memory grows steadily.
MUST_USE bool findings_add_leaks(struct selection *selection, struct table *out, struct error *err);
// For example "1.5 GiB", or "1.5 GiB ±5%" if allocations were sampled.
const char *findings_estimate(const struct selection *selection, struct estimate estimate);
// Names the moment at which live memory is measured, for example "at the end".
const char *findings_describe_end(const struct selection *selection);
// Says whether allocations were sampled.
const char *findings_describe_sampling(const struct selection *selection);
// Sets `out` to a few sentences on what held the `unexplained_bytes` that were outside the heap at that time.
MUST_USE bool findings_explain_outside_heap(struct selection *selection, int64_t time_ns,
                                            int64_t unexplained_bytes, const char **out, struct error *err);

// Reports the resident size. With allocations it also says what that is made of, and reports growth by
// copy-on-write.
MUST_USE bool findings_add_resident(struct selection *selection, struct table *out, struct error *err);
