// Copies a watched thread's Python and native stacks. It must be stopped or asleep.
#pragma once
#include "attach/watched.h"

// Where its stack ends, given a pointer into it; 0 if that is not known.
uint64_t capture_stack_top(const struct watched *process, const struct watched_thread *thread, uint64_t sp);
// Keeps the target of `out->wait`, and sets the rest but for times and weights.
void capture_stacks(struct watched *process, struct watched_thread *thread,
                    const struct arch_registers *registers, struct capture *out);
// `glimpse` may be NULL. A sample goes without the capture's wait.
void capture_send(struct watched *process, enum wire_kind kind, const struct wire_glimpse *glimpse,
                  const struct capture *capture);
// Sends a glimpse of each asyncio task that is not done.
void capture_send_tasks(struct watched *process);
