// Answers the requests of the viewer's web page about one open result, from the same views (kinds of report)
// as the command line. A selection is the sums of the events that some filters keep. The latest selections
// are cached, since several panes of the page ask about each. Only one thread may use a cache at a time.
#pragma once
#include "analysis/views/view.h"
#include "web/api/request.h"
#include "web/api/timeline.h"

enum { CACHED_SELECTIONS = 8 };

// All zeros at first, but for the result, which it borrows.
struct result_cache {
    struct result *result;
    struct cached_selection *selections[CACHED_SELECTIONS]; // the latest first
    struct timeline_index timeline;
    struct shown_stacks shown_stacks; // each stack's frames as they are displayed; shared by the selections
};

// One of `plait report`'s views, or of the viewer's own. NULL if there is none.
const struct view *cache_find_view(const char *name, struct error *err);
// Appends JSON. `view` is one of `plait report`'s, or about, tracks, durations or matches.
MUST_USE bool cache_answer(struct result_cache *cache, const char *view, const request_parameters *parameters,
                           buffer *out, struct error *err);
// Appends the JSON of `plait diff`: the changes that are beyond the noise, or the call tree if the request
// has the parameter "tree".
MUST_USE bool cache_compare(struct result_cache *base, struct result_cache *cache,
                            const request_parameters *parameters, buffer *out, struct error *err);
void cache_fini(struct result_cache *cache);
