#include "record/waits/blocked_stacks.h"

#include <errno.h>
#include <poll.h>
#include <sys/select.h>

#include "common/base/alloc.h"
#include "common/base/proc.h"
#include "common/cpython/greenlets.h"
#include "common/cpython/inner_locks.h"
#include "common/wire/file_identity.h"
#include "record/ranges/range_source.h"
#include "record/stacks/remote_code.h"
#include "record/waits/socket_names.h"

enum { FOREIGN_STACK_LIMIT = 128 << 10 };

struct remote {
    struct cpython_memory memory;
    struct process *process;
};

static bool read_remote(struct cpython_memory *memory, enum cpython_trust trust, uint64_t address, void *out,
                        size_t size)
{
    (void)trust;
    return proc_read_memory(((struct remote *)memory)->process->pid, address, out, size) == size;
}

static uint64_t identify(struct cpython_walk *walk, const struct cpython_code *code)
{
    return remote_code_identify(((struct remote *)walk->memory)->process, walk, code);
}

static void note_thread(void *context, uint64_t pthread, struct cpython_search search)
{
    struct blocked_stacks *stacks = context;
    if (!idmap_get(&stacks->by_pthread, pthread)) {
        vec_push(&stacks->searches, search);
        idmap_put(&stacks->by_pthread, pthread, (uint32_t)stacks->searches.count);
    }
}

static void take_python(struct blocked_stacks *stacks, const struct wire_wait_slot *slot,
                        struct wire_wait *wait, struct wire_sample *sample, struct cpython_frame *frames)
{
    struct process *process = stacks->process;
    struct remote remote = {{read_remote}, process};
    struct cpython_runtime runtime;
    if (!process->python_symbols.address[CPYTHON_CODE_TYPE] ||
        cpython_identify(&process->python_symbols, &remote.memory, &runtime) != CPYTHON_SUPPORTED)
        return;
    struct cpython_walk walk = {.runtime = &runtime,
                                .memory = &remote.memory,
                                .identify = identify,
                                .frames = frames,
                                .capacity = WIRE_PYTHON_LIMIT};
    if (++stacks->taken == 2)
        cpython_list_threads(&runtime, &remote.memory, note_thread, stacks);
    uint32_t place = idmap_get(&stacks->by_pthread, slot->pthread);
    struct cpython_search search = place ? stacks->searches.at[place - 1] : (struct cpython_search){0};
    cpython_walk_thread(&walk, &search, slot->pthread);
    greenlet_complete_walk(&walk, slot->greenlets);
    sample->python_count = (uint32_t)walk.count;
    sample->flags |= (walk.cut ? WIRE_PYTHON_CUT : 0) | (walk.torn ? WIRE_PYTHON_TORN : 0);
    if (walk.top_frame && search.thread_state && runtime.offsets.thread_context)
        sample->python_context = cpython_read_word(&remote.memory, CPYTHON_OWN,
                                                   search.thread_state + runtime.offsets.thread_context);
    sample->python_context =
        greenlet_task_key(&runtime, &remote.memory, walk.greenlet, sample->python_context);
    wire_wait_add_selves(wait, &walk);
    // In a read-only attach, ended waits lack `inner_lock`, so setting it would split one object in two.
    if (process->hello.is_read_only)
        return;
    struct cpython_objects objects = {&runtime, &remote.memory};
    struct cpython_known_types known_types = {0};
    wait->inner_lock =
        cpython_inner_lock(&objects, wait->selves[0], walk.inner_frames[0], &known_types).address;
}

enum cpython_lock_kind blocked_stacks_find_lock_kind(struct process *process, uint64_t address,
                                                     const struct sample_stack *stack)
{
    struct remote remote = {{read_remote}, process};
    struct cpython_runtime runtime;
    if (process->ended || !process->python_symbols.address[CPYTHON_CODE_TYPE] ||
        cpython_identify(&process->python_symbols, &remote.memory, &runtime) != CPYTHON_SUPPORTED)
        return CPYTHON_UNKNOWN_LOCK;
    uint64_t words[ARCH_REGISTERS + CPYTHON_LOCK_SEARCH_WORDS];
    size_t from_stack = MIN(stack->sample.stack_size / sizeof *words, CPYTHON_LOCK_SEARCH_WORDS);
    memcpy(words, stack->sample.registers.value, sizeof stack->sample.registers.value);
    memcpy(words + ARCH_REGISTERS, stack->frames + stack->sample.python_count, from_stack * sizeof *words);
    struct cpython_objects objects = {&runtime, &remote.memory};
    return cpython_lock_among(&objects, address, stack->sample.stack_address, words,
                              ARCH_REGISTERS + from_stack)
        .kind;
}

// Lists a descriptor that has yet to be checked for being a listening socket.
static void add_unasked(struct wire_wait *wait, int fd)
{
    if (wait->unasked_count < WIRE_MOST_UNASKED)
        wait->unasked[wait->unasked_count++] = fd;
}

// The arguments of a poll stay as they were for as long as it waits.
static void list_polled(pid_t pid, struct wire_wait *wait)
{
    uint64_t address = wait->target.address, count = wait->target.identity;
    if (wait->target.object == WIRE_ON_POLL_LIST) {
        struct pollfd list[WIRE_MOST_UNASKED];
        size_t size = proc_read_memory(pid, address, list, MIN(count, COUNT_OF(list)) * sizeof *list);
        for (size_t i = 0; i < size / sizeof *list; i++)
            add_unasked(wait, list[i].fd);
    } else if (wait->target.object == WIRE_ON_SELECT_SET) {
        unsigned char set[FD_SETSIZE / 8];
        size_t size = proc_read_memory(pid, address, set, (MIN(count, FD_SETSIZE) + 7) / 8);
        for (size_t fd = 0; fd < MIN(count, 8 * size); fd++)
            if (set[fd / 8] & 1 << fd % 8)
                add_unasked(wait, (int)fd);
    }
}

void blocked_stacks_name_target(int proc_fd, pid_t pid, struct wire_wait *wait)
{
    wait->unasked_count = 0;
    if (wire_is_poll(wait->target.object)) {
        list_polled(pid, wait);
    } else if (wait->target.object == WIRE_ON_DESCRIPTOR) {
        SCOPED(drop_memory) char *link = alloc_printf("fd/%d", (int)wait->target.address);
        if (readlinkat(proc_fd, link, wait->name, sizeof wait->name - 1) > 0)
            wait->target.identity = wire_file_identity(proc_fd, link);
        if (socket_names_inode(wait->name))
            add_unasked(wait, (int)wait->target.address);
    } else if (wire_is_named_by_text(wait->target.object)) {
        proc_read_memory(pid, wait->target.address, wait->name, sizeof wait->name - 1);
    }
}

void blocked_stacks_take(struct blocked_stacks *stacks, const struct wire_wait_slot *slot, buffer *out)
{
    struct process *process = stacks->process;
    uint64_t sp = slot->registers.value[ARCH_SP];
    struct wire_wait wait = {.target = slot->target, .count = 1};
    struct wire_sample sample = {.time_ns = process->last_seen_ns,
                                 .tid = slot->tid,
                                 .stack_address = sp,
                                 .registers = slot->registers,
                                 .place = range_streams_place(ranges_of_process(process), slot->tid)};
    size_t size =
               sp >= slot->stack_low && sp < slot->stack_high ? slot->stack_high - sp : FOREIGN_STACK_LIMIT,
           headers = sizeof wait + sizeof sample;
    sample.flags = size > WIRE_STACK_LIMIT ? WIRE_STACK_CUT : 0;
    size = MIN(size, WIRE_STACK_LIMIT);
    vec_reserve(out, headers + WIRE_PYTHON_LIMIT * sizeof(struct cpython_frame) + size);
    if (!process->ended) { // else its pid may be another's
        take_python(stacks, slot, &wait, &sample, (struct cpython_frame *)(out->at + headers));
        sample.stack_size = (uint32_t)proc_read_memory(
            process->pid, sp, out->at + headers + sample.python_count * sizeof(struct cpython_frame), size);
        stacks->was_refused = size && !sample.stack_size && (errno == EPERM || errno == ENOSYS);
    }
    blocked_stacks_name_target(process->proc_fd, process->pid, &wait);
    memcpy(mempcpy(out->at, &wait, sizeof wait), &sample, sizeof sample);
    out->count = headers + sample.python_count * sizeof(struct cpython_frame) + sample.stack_size;
}

void blocked_stacks_fini(struct blocked_stacks *stacks)
{
    idmap_fini(&stacks->by_pthread);
    vec_fini(&stacks->searches);
}
