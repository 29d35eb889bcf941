// The rank of a process in a distributed job.
#pragma once
#include <stdint.h>

// From the variables that torchrun, the MPI launchers and Slurm set; -1 outside such a job.
int32_t launch_rank(char *const *environment);
