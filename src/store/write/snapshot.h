// Copies a result file that is still being written, as of its last commit.
#pragma once

#include "common/base/cleanup.h"
#include "common/base/error.h"

// The copy appears whole or not at all. It replaces a file only with `force`, and never the original.
MUST_USE bool snapshot_save(const char *path, const char *copy_path, bool force, struct error *err);
