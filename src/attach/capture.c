#include "attach/capture.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/proc.h"
#include "cpython/tasks.h"
#include "wire/pthread_of.h"

enum { FOREIGN_STACK_LIMIT = 128 << 10, LARGEST_STACK = 64 << 20 };

struct feeding_walk {
    struct cpython_walk walk;
    struct watched *process;
};

// The descriptor is at the top of any stack but the first.
uint64_t capture_stack_top(const struct watched *process, const struct watched_thread *thread, uint64_t sp)
{
    uint64_t to_first = process->stack_start - sp, to_descriptor = thread->pthread - sp;
    if (to_first < LARGEST_STACK && thread->halt.tid == process->pid)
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

static void take_python(struct watched *process, struct watched_thread *thread, struct capture *out)
{
    struct remote_memory *remote = &process->watch->remote;
    struct feeding_walk feeding = begin_walk(process);
    remote_memory_begin(remote, thread->halt.tid, &thread->likely_pages);
    cpython_walk_thread(&feeding.walk, &thread->search, thread->pthread);
    wire_wait_add_selves(&out->wait, &feeding.walk);
    remote_memory_list_used(remote, &thread->likely_pages);
    take_frames(&feeding.walk, out);
    out->holds_gil = feeding.walk.holds_gil && !process->runtime.free_threaded;
}

void capture_stacks(struct watched *process, struct watched_thread *thread,
                    const struct arch_registers *registers, struct capture *out)
{
    pid_t tid = thread->halt.tid;
    out->wait = (struct wire_wait){.target = out->wait.target, .count = 1};
    out->sample = (struct wire_sample){.time_ns = clock_now_ns(), .tid = tid, .registers = *registers};
    out->stacks.count = 0;
    out->holds_gil = false;
    if (!thread->pthread)
        thread->pthread = pthread_of(tid);
    if (process->has_python && thread->pthread)
        take_python(process, thread, out);

    uint64_t sp = registers->value[ARCH_SP], top = capture_stack_top(process, thread, sp);
    uint64_t size = top ? top - sp + ARCH_RED_ZONE : FOREIGN_STACK_LIMIT;
    out->sample.flags |= size > WIRE_STACK_LIMIT ? WIRE_STACK_CUT : 0;
    size = MIN(size, WIRE_STACK_LIMIT);
    vec_reserve(&out->stacks, out->stacks.count + size);
    char *bytes = out->stacks.at + out->stacks.count;
    size_t copied = proc_read_memory(tid, out->sample.stack_address = sp - ARCH_RED_ZONE, bytes, size);
    if (!copied) // the red zone reaches into a guard page
        copied = proc_read_memory(tid, out->sample.stack_address = sp, bytes, size - ARCH_RED_ZONE);
    out->sample.stack_size = (uint32_t)copied;
    out->stacks.count += copied;
}

void capture_send(struct watched *process, enum wire_kind kind, const struct wire_glimpse *glimpse,
                  const struct capture *capture)
{
    const struct feed_part parts[] = {{glimpse, glimpse ? sizeof *glimpse : 0},
                                      {&capture->wait, kind == WIRE_SAMPLE ? 0 : sizeof capture->wait},
                                      {&capture->sample, sizeof capture->sample},
                                      {capture->stacks.at, capture->stacks.count}};
    feed_send_parts(&process->feed, kind, parts, COUNT_OF(parts));
}

static void send_task(void *context, const struct cpython_task *task)
{
    struct feeding_walk *feeding = context;
    struct capture *capture = &feeding->process->watch->capture;
    struct wire_glimpse glimpse = {.activity = task->is_running ? WIRE_RUNNING : WIRE_SUSPENDED,
                                   .task = task->address,
                                   .awaited = task->awaited};
    snprintf(glimpse.task_name, sizeof glimpse.task_name, "%s", task->name);
    capture->sample = (struct wire_sample){.time_ns = clock_now_ns(), .tid = feeding->process->reading_tid};
    capture->stacks.count = 0;
    take_frames(&feeding->walk, capture);
    capture->sample.flags |= WIRE_UNWOUND; // it has no native frames
    capture_send(feeding->process, WIRE_GLIMPSE, &glimpse, capture);
}

void capture_send_tasks(struct watched *process)
{
    struct feeding_walk feeding = begin_walk(process);
    remote_memory_begin(&process->watch->remote, process->reading_tid, NULL);
    if (process->has_python)
        cpython_list_tasks(&feeding.walk, send_task, &feeding);
}
