// The formats that other tools read.
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

struct exporter {
    const char *name, *summary;
    bool (*write)(struct selection *selection, struct outlet *outlet, struct error *err);
    bool is_binary;
    unsigned usual_groups; // keys of --group-by, unless it has some that are not a frame's
};

extern const struct exporter exporters[];
extern const size_t exporter_count;
