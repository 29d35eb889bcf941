// Lets SQLite work on a file that has no name, which its own way to open files cannot do.
#pragma once
#include "store/file/database.h"

// `fd` must stay open as long as the database does. Nobody else can see the file, so it is never locked, and
// its journal is in memory. The caller closes `*out`, also after a failure.
MUST_USE bool database_open_by_descriptor(int fd, sqlite3 **out, struct error *err);
