// Writes the reports of `plait -report`, which imitate VTune's. Each takes the sums of a selection (the
// recorded events that the user's filters keep), and lays them out in a sheet, which is a table in VTune's
// style. A `vtune_call` is the parsed command line, and a knob is VTune's word for a NAME=VALUE setting.
#pragma once
#include "output/vtune/fields.h"

struct vtune_report {
    const struct vtune_call *call;
    struct selection *selection; // for all metrics
    struct selection *other;     // of a second result, which is subtracted from the first
    unsigned metrics;            // a bit set of the metrics that the first result recorded
    struct grouping grouping;
    const char *delimiter; // NULL for text
};

// Fills an empty sheet.
typedef bool vtune_builder(const struct vtune_report *report, struct sheet *out, struct error *err);

MUST_USE vtune_builder vtune_hotspots, vtune_difference, vtune_source, vtune_timeline, vtune_top_down,
    vtune_callstacks, vtune_gprof;

// These two write their text directly. The index follows the sheet of vtune_gprof.
MUST_USE bool vtune_write_summary(const struct vtune_report *report, buffer *out, struct error *err);
void vtune_write_gprof_index(const struct vtune_report *report, buffer *out);

// Prints the report that the call asks for, of one or two results. `paths` are result files.
MUST_USE bool vtune_report_write(const struct vtune_call *call, const char *name, const text_vec *paths,
                                 buffer *out, struct error *err);
// Gives a line of help about a report, or fails if there is no such report.
MUST_USE bool vtune_report_describe(const char *name, const char **out, struct error *err);
