// Makes and removes a temporary result file, which is needed only while a command runs.
#pragma once
#include "common/base/cleanup.h"
#include "common/base/error.h"

// Sets `*path`, in a new private folder.
MUST_USE bool scratch_make(char **path, struct error *err);
// Removes the result and its folder. For SCOPED; accepts NULL.
void drop_scratch(char **path);
