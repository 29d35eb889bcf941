// Gives the agent the rules by which a copy of its stack was unwound, so that it can unwind the next itself.
#pragma once
#include "record/stacks/native_stack.h"

// Leaves out those of generated code, which may be rewritten, and those that have no simple form.
void rules_publish(struct wire_rules table, const struct native_stack *stack, uint32_t unloads);
