// The state that the ranges of all processes share in one recording: labels (their domains and names),
// payloads, and counts for warnings. A range is a span of time that the program marks through NVTX or ITT,
// and that the "agent", plait's library in the process, reports.
#pragma once

#include "record/core/catalog.h"
#include "record/core/gate.h"
#include "record/core/tick_clock.h"
#include "record/ranges/label_table.h"
#include "store/write/recent_rows.h"

// Misuses of NVTX or ITT, and limits that were reached. Each kind is counted, and gives a warning.
enum oddity {
    ODDITY_UNKNOWN_END = WIRE_ODDITY_COUNT, // the kinds before this one are counted by the agent
    ODDITY_LEFT_OPEN,
    ODDITY_INVALID_TEXT,
    ODDITY_UNKNOWN_CLOCK,
    ODDITY_CROWDED_CONTEXT,
    ODDITY_COUNT,
};

struct range_log {
    bool began_late; // plait has attached, so some ranges were open already
    struct store_writer *writer;
    const struct tick_clock *clock; // the recording's
    // Drops what lies in a pause, or outside the "trigger" range of --capture-range.
    struct gate *gate;
    struct label_table labels;
    uint64_t instance_count;
    uint32_t task_count;
    task_id task_of_ended_ranges; // see record/ranges/lent_ranges.h; 0 until it is needed
    struct recent_rows payloads;  // by their hashes
    bool has_listed_open_ranges;  // the result's list of them is not empty
    uint64_t lost;
    int64_t stalled_ns; // the time that threads waited for plait to read their ranges
    uint64_t oddities[ODDITY_COUNT], oddities_warned[ODDITY_COUNT]; // so far, and as of the last warning
    struct interner functions_found; // the arguments of --range-function that have matched
};

// Returns its id in the result.
payload_id range_log_put_payload(struct range_log *log, const char *json);
// Gives or updates a warning for each kind of oddity.
void range_log_warn(struct range_log *log, struct catalog *catalog);
// Call this at the end. It warns of domains, functions and ranges that options named but the program never
// used.
void range_log_warn_unused(struct range_log *log, struct catalog *catalog, const text_vec *functions,
                           const text_vec *domains);
void range_log_fini(struct range_log *log);
