// The rank of a process in a distributed job, from the variables that torchrun, the MPI launchers and Slurm
// set.
//
// One launcher often runs inside another, and passes the outer one's variables on. Those that count are the
// ones that the nearest ancestor set. Nothing here allocates, so the agent, plait's preloaded library, can
// use it as it starts.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Each is -1 outside such a job.
struct launch_place {
    int32_t rank;
    int32_t source; // the kind of launcher that gave it
    int32_t size;   // how many ranks there are; also -1 if the launcher does not say
};

// Of a process with that environment and that parent.
struct launch_place launch_find_place(char *const *environment, pid_t parent);

// These are about the calling process, whose environment they are given.
int32_t launch_rank(char *const *environment);
int32_t launch_rank_source(char *const *environment);
int32_t launch_job_size(char *const *environment);
// False for a job of one rank, and for a Slurm batch script, which has the rank 0 too.
bool launch_is_one_of_many(char *const *environment);
