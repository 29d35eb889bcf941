// Makes a table with a row for each instance (a single run) of an NVTX range, and for each NVTX mark.
#pragma once
#include "analysis/engine/table.h"

typedef VEC(struct range_event) instance_vec;

void instance_add_columns(struct table *table);
void instance_add_row(struct table *table, struct result *result, const struct range_event *instance);

// For qsort. The first puts the earliest first, and a range before those inside it. The second puts the
// longest first.
int instance_compare_starts(const void *left, const void *right);
int instance_compare_durations(const void *left, const void *right);
