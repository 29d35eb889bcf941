// Learns a Python code object by reading its process's memory, for frames that the recorder finds by itself.
#pragma once
#include "common/cpython/frames.h"
#include "record/core/process.h"

// Returns the code's identity, by which `process->codes` then knows it; or 0 if it cannot be read.
uint64_t remote_code_identify(struct process *process, struct cpython_walk *walk,
                              const struct cpython_code *code);
