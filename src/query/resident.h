// The resident size of the selected processes over time, summed within each group.
#pragma once
#include "query/selection.h"

// Calls `visit` for each stretch of time, within the span, during which a group's sum stayed the same.
MUST_USE bool resident_scan(struct selection *selection,
                            void (*visit)(void *context, uint32_t group, int64_t from_ns, int64_t to_ns,
                                          int64_t bytes),
                            void *context, struct error *err);
