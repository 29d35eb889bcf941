// The rank of a process in a distributed job.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// From the variables that torchrun, the MPI launchers and Slurm set; -1 outside such a job.
int32_t launch_rank(char *const *environment);
// Which launcher gave it. One that runs inside another, as torchrun under srun, has the smaller number.
int32_t launch_rank_source(char *const *environment);
// How many ranks there are; or -1.
int32_t launch_job_size(char *const *environment);
// False for a job of one rank, and for a Slurm batch script, which has the rank 0 too.
bool launch_is_one_of_many(char *const *environment);
