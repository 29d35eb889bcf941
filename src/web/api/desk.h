// An open result that answers the page's questions, from the same views as the command line. It keeps its
// latest selections, since several panes ask about each. One thread at a time.
#pragma once
#include "analysis/views/view.h"
#include "web/api/question.h"
#include "web/api/timeline.h"

enum { DESK_SELECTIONS = 8 };

// All zeros at first, but for the result, which it borrows.
struct desk {
    struct result *result;
    struct kept_selection *kept[DESK_SELECTIONS]; // the latest first
    struct timeline_index timeline;
    struct shown_stacks shown_stacks;
};

// One of `plait report`'s views, or of the viewer's own. NULL if there is none.
const struct view *desk_find_view(const char *name, struct error *err);
// Appends JSON. `view` is one of `plait report`'s, or about, tracks, durations or matches.
MUST_USE bool desk_answer(struct desk *desk, const char *view, const question *asked, buffer *out,
                          struct error *err);
// The same for `plait diff`: the changes that are beyond the noise, or with "tree" the call tree.
MUST_USE bool desk_compare(struct desk *base, struct desk *desk, const question *asked, buffer *out,
                           struct error *err);
void desk_fini(struct desk *desk);
