// Tells what a wait was for, as a person would name it: a Queue, not the fresh lock that its Condition
// made for this one wait.
#pragma once
#include "record/stacks/sample_stack.h"

enum wait_kind objects_kind(enum wire_object object);

// Returns the id of the awaited object in the result, and adds a row for it if it is new.
object_id objects_find(struct process *process, const struct wire_wait *wait,
                       const struct sample_stack *stack);
