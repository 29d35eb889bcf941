// Execs by a system call, past any other library's wrappers, and passes the agent (plait's library in the
// profiled program) on.
#pragma once

int exec_raw(const char *path, char *const arguments[], char *const environment[]);
int exec_raw_at(int fd, const char *path, char *const arguments[], char *const environment[], int flags);
