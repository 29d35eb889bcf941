// Warns when a sample shows that plait knows too little about the interpreter to get its stack right: it was
// found late, or its garbage collector was not found.
#pragma once
#include "record/core/process.h"

// For the sample that has just been unwound, in `process->work`.
void stack_doubts_check(struct process *process, const struct wire_sample *sample);
