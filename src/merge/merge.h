// Joins the results of a job's ranks or hosts into one, which every view takes.
#pragma once
#include "base/cleanup.h"
#include "base/error.h"
#include "base/vec.h"

// `output` was made by database_create. `range` is that of --align, or NULL.
MUST_USE bool merge(const text_vec *paths, const char *range, const char *output, struct error *err);
