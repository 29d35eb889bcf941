// Publishes unwinding rules, in shared memory, to the agent: plait's library in the profiled process.
// Allocations come too fast to copy the stack for each. Once the recorder (the `plait record` process) has
// unwound one copy, it shares the rules that it used, and the agent can unwind through those frames by
// itself.
#pragma once
#include "record/stacks/native_stack.h"

// Leaves out the rules of generated code, which may be rewritten, and those that have no simple form.
// `unloads` is the process's count of dlclose calls, each of which makes older rules invalid.
void rules_publish(struct wire_rules table, const struct native_stack *stack, uint32_t unloads);
