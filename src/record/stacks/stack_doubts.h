// Warns when a stack shows that plait knows too little about its interpreter to get it right.
#pragma once
#include "record/core/process.h"

// For a sample whose native frames are in the process's workspace.
void stack_doubts_check(struct process *process, const struct wire_sample *sample);
