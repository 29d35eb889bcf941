// Turns a parsed VTune command line (`vtune_call`) into the options of `plait record`, or into a report's
// query.
#pragma once
#include "analysis/engine/query.h"
#include "output/vtune/options.h"

struct vtune_analysis {
    const char *name, *code; // the code, such as hs, ends a result directory's name
    const char *analyses;    // for `plait record -a`
    const char *knobs;       // the help on its settings, which VTune calls knobs
};

MUST_USE bool vtune_find_analysis(const char *name, const struct vtune_analysis **out, struct error *err);

// Appends the options of `plait record`, all but the result and the command. They last as long as `texts`.
MUST_USE bool vtune_translate_collection(const struct vtune_call *call, const struct vtune_analysis *analysis,
                                         struct interner *texts, text_vec *out, struct error *err);
// Sets which frames the query shows (Python, native, inlined and so on), and its span of time.
MUST_USE bool vtune_translate_query(const struct vtune_call *call, struct query *out, struct error *err);
