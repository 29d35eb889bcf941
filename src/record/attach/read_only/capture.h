// Copies the Python and native stacks of a thread that plait watches from outside its process. Such a copy is
// a *capture*. It is sent, as a record in shared memory, to the recorder (the process that writes the
// result).
#pragma once
#include "record/attach/read_only/watched.h"

// Where the thread's stack ends, given a pointer into it; 0 if that is not known.
uint64_t capture_stack_top(const struct watched *process, const struct watched_thread *thread, uint64_t sp);
// Begins a capture with the Python stack. It keeps what `out->wait` is waiting for, and sets all the rest
// except the time that the capture stands for.
void capture_python(struct watched *process, struct watched_thread *thread, struct capture *out);
// Cuts the Python stack down to the outer frames that `other`, a second capture of the thread, has too.
// Neither may have a native stack yet.
void capture_keep_common_frames(struct capture *capture, const struct capture *other);
// Adds the native stack of a thread that is asleep.
void capture_native(const struct watched *process, const struct watched_thread *thread,
                    const struct arch_registers *registers, struct capture *out);
// Adds the native stack from a perf event's sample (a probe's), for a thread that may have run on since.
void capture_native_from_probe(const struct watched *process, const struct watched_thread *thread,
                               const struct probe_sample *native, struct capture *out);
// Sends the thread's name, if the capture shows that it has one by now.
void capture_find_name(struct watched *process, struct watched_thread *thread, const struct capture *capture);
// `dump_entry` is NULL except for `plait dump`. A WIRE_SAMPLE record leaves out the capture's `wait`.
void capture_send(struct watched *process, enum wire_kind kind, const struct wire_dump_entry *dump_entry,
                  const struct capture *capture);
// Sends a dump entry of each task of asyncio or trio that is not done.
void capture_send_tasks(struct watched *process);
// The same for its greenlets that are switched out. Returns false if some may be missing.
bool capture_send_greenlets(struct watched *process);
