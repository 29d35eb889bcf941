// Copies a watched thread's Python and native stacks.
#pragma once
#include "record/attach/read_only/watched.h"

// Where its stack ends, given a pointer into it; 0 if that is not known.
uint64_t capture_stack_top(const struct watched *process, const struct watched_thread *thread, uint64_t sp);
// Begins a capture with the Python stack. Keeps the target of `out->wait`, and sets the rest but for weights.
void capture_python(struct watched *process, struct watched_thread *thread, struct capture *out);
// Cuts its Python stack down to the outer frames that another reading has too. Neither has a native stack
// yet.
void capture_keep_common_frames(struct capture *capture, const struct capture *other);
// Adds the native stack of a thread that is asleep.
void capture_native(const struct watched *process, const struct watched_thread *thread,
                    const struct arch_registers *registers, struct capture *out);
// The same for one that has perhaps run on since.
void capture_native_from_probe(const struct watched *process, const struct watched_thread *thread,
                               const struct probe_sample *native, struct capture *out);
// Sends the thread's name, if the capture shows that it has one by now.
void capture_find_name(struct watched *process, struct watched_thread *thread, const struct capture *capture);
// `dump_entry` may be NULL. A sample goes without the capture's wait.
void capture_send(struct watched *process, enum wire_kind kind, const struct wire_dump_entry *dump_entry,
                  const struct capture *capture);
// Sends a dump entry of each asyncio task that is not done.
void capture_send_tasks(struct watched *process);
