// Publishes unwinding rules to the agent. Allocations come too fast to copy the stack for each. Once the
// recorder has unwound one copy, it shares the rules that it used, and the agent can unwind through those
// frames by itself.
#pragma once
#include "record/stacks/native_stack.h"

// Leaves out those of generated code, which may be rewritten, and those that have no simple form.
void rules_publish(struct wire_rules table, const struct native_stack *stack, uint32_t unloads);
