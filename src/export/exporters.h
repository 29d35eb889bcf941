// The formats that other tools read.
#pragma once
#include "query/selection.h"

struct exporter {
    const char *name, *summary;
    bool (*write)(struct selection *selection, buffer *out, struct error *err);
};

extern const struct exporter exporters[];
extern const size_t exporter_count;
