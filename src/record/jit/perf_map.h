// The file /tmp/perf-PID.map, in which a process lists its generated code for perf. It is read as it grows.
#pragma once
#include "record/jit/regions.h"

struct perf_map {
    pid_t pid, own_pid; // `own_pid` is its pid in its own namespace
    uid_t owner;
    int64_t born_unix_ns; // when the process started; an older file is an earlier process's
    bool shares_our_files;
    int fd; // -1 until it is found
    off_t read;
};

// Call it while the process is still alive.
void perf_map_init(struct perf_map *map, pid_t pid, pid_t own_pid);
// Adds the functions that are new. Returns whether there were any.
bool perf_map_read(struct perf_map *map, struct jit_regions *regions);
