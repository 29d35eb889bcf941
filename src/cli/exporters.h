// The list of formats of `plait export`. Each writes the selection (the events that the user's filters keep)
// to an outlet (a buffered file descriptor).
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

struct exporter {
    const char *name, *summary;
    bool (*write)(struct selection *selection, struct outlet *outlet, struct error *err);
    bool is_binary;
    unsigned usual_groups; // the keys to group by, unless --group-by names keys of threads or ranges
};

extern const struct exporter exporters[];
extern const size_t exporter_count;
