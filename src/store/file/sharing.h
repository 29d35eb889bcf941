// Lets a result, which is an SQLite file, be read while it is being written, on a file system such as NFS
// where SQLite's locks cannot be trusted.
#pragma once
#include "common/base/cleanup.h"
#include "common/base/error.h"

enum sharing {
    SHARING_LOCKED,   // a local file system, whose locks hold
    SHARING_DOUBTFUL, // a network file system, whose locks may hold on one host only
    SHARING_UNLOCKED, // locking fails
};

// It closes a descriptor of the file, and so ends any lock that this process has on it.
enum sharing sharing_of(const char *path);
bool sharing_has_journal(const char *path);
// For a new file: a journal left by a killed recording of the same name would be rolled back into it.
void sharing_remove_journal(const char *path);
// Copies the file and its journal as they were at one moment.
MUST_USE bool sharing_copy(const char *path, const char *copy_path, struct error *err);
