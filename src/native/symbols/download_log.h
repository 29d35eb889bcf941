// Reads the log that libdebuginfod writes of one download.
//
// The library reports most failures of a server, such as HTTP status 500, as if the server did not have the
// file, and its cache then does the same for ten minutes. Only its log tells the two apart.
#pragma once
#include <stdbool.h>

#include "common/base/error.h"

// Whether some server has answered otherwise than with the file or with "not found". If so, this says how.
bool download_log_find_failure(const char *log, struct error *out);
// Removes the note in the cache by which the library would not ask for that file again.
void download_log_forget_miss(const char *log, const char *build_id);
