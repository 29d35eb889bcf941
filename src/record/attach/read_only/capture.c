#include "record/attach/read_only/capture.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/cpython/greenlets.h"
#include "common/cpython/tasks.h"
#include "common/cpython/thread_name.h"
#include "common/wire/pthread_of.h"
#include "record/greenlets/greenlet_listing.h"
#include "record/tasks/trio_listing.h"

#define NAME_GAP_NS (500 * MILLISECOND)
#define GREENLETS_GAP_NS (500 * MILLISECOND)
enum { FOREIGN_STACK_LIMIT = 128 << 10, LARGEST_STACK = 64 << 20, NAME_TRIES = 3, SEAM_SIZE = 4096 };
enum { TRIES_FOR_TRIO = 16 };

struct feeding_walk {
    struct cpython_walk walk;
    struct watched *process;
};

// glibc keeps the pthread descriptor at the top of every stack except the main thread's.
uint64_t capture_stack_top(const struct watched *process, const struct watched_thread *thread, uint64_t sp)
{
    uint64_t to_first = process->stack_start - sp, to_descriptor = thread->pthread - sp;
    if (to_first < LARGEST_STACK && thread->tid == process->pid)
        return process->stack_start;
    return to_descriptor < LARGEST_STACK ? thread->pthread : 0;
}

static uint64_t identify(struct cpython_walk *walk, const struct cpython_code *code)
{
    return feed_identify(&((struct feeding_walk *)walk)->process->feed, walk, code);
}

static struct feeding_walk begin_walk(struct watched *process)
{
    return (struct feeding_walk){{.runtime = &process->runtime,
                                  .memory = &process->watch->remote.memory,
                                  .identify = identify,
                                  .frames = process->watch->frames,
                                  .capacity = WIRE_PYTHON_LIMIT},
                                 process};
}

static void take_frames(const struct cpython_walk *walk, struct capture *out)
{
    out->sample.python_count = (uint32_t)walk->count;
    out->sample.flags = (walk->collecting ? WIRE_IN_GC : 0) | (walk->cut ? WIRE_PYTHON_CUT : 0) |
                        (walk->torn ? WIRE_PYTHON_TORN : 0);
    buffer_add(&out->stacks, walk->frames, walk->count * sizeof *walk->frames);
}

static void seek_greenlets(struct watched *process, struct watched_thread *thread)
{
    if (!process->has_greenlets || thread->greenlets || clock_now_ns() < thread->greenlets_due_ns)
        return;
    struct remote_memory *remote = &process->watch->remote;
    remote_memory_begin(remote, thread->tid, NULL);
    thread->greenlets = greenlet_find_variable(&(struct cpython_objects){&process->runtime, &remote->memory},
                                               thread->pthread);
    thread->greenlets_due_ns = clock_now_ns() + GREENLETS_GAP_NS;
}

static void take_python(struct watched *process, struct watched_thread *thread, struct capture *out)
{
    struct remote_memory *remote = &process->watch->remote;
    struct feeding_walk feeding = begin_walk(process);
    seek_greenlets(process, thread);
    remote_memory_begin(remote, thread->tid, &thread->likely_pages);
    cpython_walk_thread(&feeding.walk, &thread->search, thread->pthread);
    greenlet_complete_walk(&feeding.walk, thread->greenlets);
    wire_wait_add_selves(&out->wait, &feeding.walk);
    remote_memory_list_used(remote, &thread->likely_pages);
    take_frames(&feeding.walk, out);
    out->holds_gil = feeding.walk.holds_gil && !process->runtime.free_threaded;
}

void capture_python(struct watched *process, struct watched_thread *thread, struct capture *out)
{
    out->wait = (struct wire_wait){.target = out->wait.target, .count = 1};
    out->sample = (struct wire_sample){.time_ns = clock_now_ns(), .tid = thread->tid};
    out->stacks.count = 0;
    out->holds_gil = out->lacks_inner_frames = false;
    if (!thread->pthread)
        thread->pthread = pthread_of(thread->tid);
    if (process->has_python && thread->pthread)
        take_python(process, thread, out);
    // The capture has no native frames so far. Even if none are added, a thread without the GIL cannot be
    // running bytecode.
    bool may_run_bytecode = out->sample.python_count && (out->holds_gil || process->runtime.free_threaded);
    out->sample.flags |= WIRE_UNWOUND | (may_run_bytecode ? 0 : WIRE_NO_NATIVE);
}

void capture_keep_common_frames(struct capture *capture, const struct capture *other)
{
    // A stack lacks its outer frames if it is torn (read while a frame was being linked) or cut (too deep).
    capture->sample.flags |= other->sample.flags & WIRE_PYTHON_TORN;
    if ((capture->sample.flags | other->sample.flags) & (WIRE_PYTHON_TORN | WIRE_PYTHON_CUT))
        return;
    struct cpython_frame *ours = (struct cpython_frame *)capture->stacks.at;
    const struct cpython_frame *theirs = (const struct cpython_frame *)other->stacks.at;
    size_t our_count = capture->sample.python_count, their_count = other->sample.python_count, common = 0;
    while (common < MIN(our_count, their_count)) {
        const struct cpython_frame *one = &ours[our_count - 1 - common];
        const struct cpython_frame *another = &theirs[their_count - 1 - common];
        if (one->value != another->value)
            break;
        common++;
        if (one->instruction != another->instruction) // whatever it had called has returned
            break;
    }
    if (common == our_count)
        return;
    memmove(ours, ours + our_count - common, common * sizeof *ours);
    capture->sample.python_count = (uint32_t)common;
    capture->stacks.count = common * sizeof *ours;
    capture->lacks_inner_frames = true;
}

void capture_native(const struct watched *process, const struct watched_thread *thread,
                    const struct arch_registers *registers, struct capture *out)
{
    uint64_t sp = registers->value[ARCH_SP], top = capture_stack_top(process, thread, sp);
    uint64_t size = top ? top - sp + ARCH_RED_ZONE : FOREIGN_STACK_LIMIT;
    out->sample.registers = *registers;
    out->sample.flags &= ~(uint32_t)(WIRE_UNWOUND | WIRE_NO_NATIVE);
    out->sample.flags |= size > WIRE_STACK_LIMIT ? WIRE_STACK_CUT : 0;
    size = MIN(size, WIRE_STACK_LIMIT);
    vec_reserve(&out->stacks, out->stacks.count + size);
    char *bytes = out->stacks.at + out->stacks.count;
    out->sample.stack_address = sp - ARCH_RED_ZONE;
    size_t copied = proc_read_memory(thread->tid, out->sample.stack_address, bytes, size);
    if (!copied) { // the red zone reaches into a guard page
        out->sample.stack_address = sp;
        copied = proc_read_memory(thread->tid, sp, bytes, size - ARCH_RED_ZONE);
    }
    out->sample.stack_size = (uint32_t)copied;
    out->stacks.count += copied;
}

// A probe copies neither the red zone nor the outer part of a deep stack, so those are read as they are now.
// If the two copies differ where they meet, the thread has returned that far, and the outer part is another
// stack's.
void capture_native_from_probe(const struct watched *process, const struct watched_thread *thread,
                               const struct probe_sample *native, struct capture *out)
{
    struct wire_sample *sample = &out->sample;
    size_t python_size = out->stacks.count;
    uint64_t sp = native->registers.value[ARCH_SP], top = capture_stack_top(process, thread, sp);
    capture_native(process, thread, &native->registers, out);
    size_t red_zone = sp - sample->stack_address;
    size_t from_probe = top ? MIN(native->stack_size, top - sp) : native->stack_size;
    size_t probe_end = red_zone + from_probe, seam = MIN(from_probe, SEAM_SIZE);
    vec_reserve(&out->stacks, python_size + probe_end);
    char *bytes = out->stacks.at + python_size;

    bool goes_on = sample->stack_size > probe_end;
    bool fits = goes_on && memcmp(bytes + probe_end - seam, native->stack + from_probe - seam, seam) == 0;
    memcpy(bytes + red_zone, native->stack, from_probe);
    sample->flags |= goes_on && !fits ? WIRE_STACK_CUT : 0;
    sample->stack_size = fits ? sample->stack_size : (uint32_t)probe_end;
    out->stacks.count = python_size + sample->stack_size;
}

// A threading.Thread has its name once it runs Python code, and may get another later.
void capture_find_name(struct watched *process, struct watched_thread *thread, const struct capture *capture)
{
    int64_t now_ns = clock_now_ns();
    if (!capture->sample.python_count || thread->name_tries >= NAME_TRIES || now_ns < thread->name_due_ns)
        return;
    struct wire_thread named = {.tid = thread->tid};
    remote_memory_begin(&process->watch->remote, thread->tid, NULL);
    bool found = cpython_thread_name(&process->runtime, &process->watch->remote.memory, thread->pthread,
                                     named.name, sizeof named.name);
    thread->name_tries = found ? 0 : thread->name_tries + 1;
    thread->name_due_ns = found ? now_ns + NAME_GAP_NS : 0;
    if (found)
        feed_send(&process->feed, WIRE_THREAD_NAME, &named, sizeof named);
}

void capture_send(struct watched *process, enum wire_kind kind, const struct wire_dump_entry *dump_entry,
                  const struct capture *capture)
{
    const struct feed_part parts[] = {{dump_entry, dump_entry ? sizeof *dump_entry : 0},
                                      {&capture->wait, kind == WIRE_SAMPLE ? 0 : sizeof capture->wait},
                                      {&capture->sample, sizeof capture->sample},
                                      {capture->stacks.at, capture->stacks.count}};
    feed_send_parts(&process->feed, kind, parts, COUNT_OF(parts));
}

static void send_entry(struct feeding_walk *feeding, const struct cpython_task *task,
                       enum wire_task_kind kind)
{
    struct capture *capture = &feeding->process->watch->capture;
    struct wire_dump_entry dump_entry = {.activity = task->is_running ? WIRE_RUNNING : WIRE_SUSPENDED,
                                         .task = task->address,
                                         .awaited = task->awaited,
                                         .task_kind = kind};
    snprintf(dump_entry.task_name, sizeof dump_entry.task_name, "%s", task->name);
    capture->sample = (struct wire_sample){.time_ns = clock_now_ns(), .tid = feeding->process->reading_tid};
    capture->stacks.count = 0;
    take_frames(&feeding->walk, capture);
    capture->sample.flags |= WIRE_UNWOUND; // it has no native frames
    capture_send(feeding->process, WIRE_DUMP_ENTRY, &dump_entry, capture);
}

static void send_asyncio_task(void *feeding, const struct cpython_task *task)
{
    send_entry(feeding, task, WIRE_ASYNCIO_TASK);
}

static void send_trio_task(void *feeding, const struct cpython_task *task)
{
    send_entry(feeding, task, WIRE_TRIO_TASK);
}

static void send_greenlet(void *feeding, const struct cpython_task *task)
{
    send_entry(feeding, task, WIRE_GREENLET);
}

bool capture_send_greenlets(struct watched *process)
{
    struct feeding_walk feeding = begin_walk(process);
    struct remote_memory *remote = &process->watch->remote;
    remote_memory_begin(remote, process->reading_tid, NULL);
    return !process->has_python || !process->has_greenlets ||
           greenlet_list_suspended(&feeding.walk, remote, send_greenlet, &feeding);
}

void capture_send_tasks(struct watched *process)
{
    struct feeding_walk feeding = begin_walk(process);
    remote_memory_begin(&process->watch->remote, process->reading_tid, NULL);
    if (!process->has_python)
        return;
    cpython_list_tasks(&feeding.walk, send_asyncio_task, &feeding);
    for (int tries = 0; tries < TRIES_FOR_TRIO; tries++) {
        remote_memory_begin(&process->watch->remote, process->reading_tid, NULL);
        if (trio_list_tasks(&feeding.walk, send_trio_task, &feeding))
            break;
    }
}
