// What it takes to read a result that is being written, where SQLite's locks do not keep the two apart.
#pragma once
#include "common/base/cleanup.h"
#include "common/base/error.h"

enum sharing {
    SHARING_LOCKED,
    SHARING_DOUBTFUL, // a network's file system, whose locks may hold on one host only
    SHARING_UNLOCKED,
};

// It closes a descriptor of the file, and so ends any lock that this process has on it.
enum sharing sharing_of(const char *path);
bool sharing_has_journal(const char *path);
// For a new file: a journal left by a killed recording of the same name would be rolled back into it.
void sharing_remove_journal(const char *path);
// Copies the file and its journal as they were at one moment.
MUST_USE bool sharing_copy(const char *path, const char *copy_path, struct error *err);
