// Joins the result files of a job's ranks or hosts into one, which every report can read.
#pragma once
#include "common/base/cleanup.h"
#include "common/base/error.h"
#include "common/base/vec.h"

struct merge_options {
    const char *output; // it appears only once it is whole, in the place of any file of that name
    const char *range;  // the NVTX range that --align names, or NULL
    bool keeps_secrets;
};

MUST_USE bool merge(const text_vec *paths, struct merge_options options, struct error *err);
