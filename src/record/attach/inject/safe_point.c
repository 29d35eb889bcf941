#include "record/attach/inject/safe_point.h"

#include <inttypes.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/base/system_call.h"
#include "common/base/text.h"
#include "native/unwind/cfi.h"
#include "record/stacks/greenlet_stack.h"

enum { STACK_LIMIT = 8 << 20, FIRST_PIECE = 64 << 10, SHORT_TIMEOUT_MS = 100 };

enum progress { STEPPED, AT_ROOT, LOST };
enum verdict { SAFE, UNSAFE, UNCLEAR };

struct walk {
    struct unwind_stack stack;
    struct unwind_state state;
    bool is_leaf;
    const struct remote_object *object;
    const struct known_object *known;
};

static struct image *open_image(const struct safe_points *points, const struct remote_object *object)
{
    SCOPED(drop_memory) char *in_its_root = alloc_printf("/proc/%d/root%s", points->pid, object->path);
    SCOPED(drop_memory)
    char *as_mapped = alloc_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, points->pid, object->code_start,
                                   object->code_end);
    SCOPED(drop_memory) char *as_program = alloc_printf("/proc/%d/exe", points->pid);
    const char *ways[] = {object->path, in_its_root, as_mapped, as_program};
    for (size_t i = 0; object->inode && i < COUNT_OF(ways); i++) {
        SCOPED(drop_image) struct image *image = image_open(ways[i]);
        if (image && (uint32_t)image->status.st_ino == (uint32_t)object->inode)
            return MOVE(image);
    }
    return NULL;
}

static const struct known_object *get_to_know(struct safe_points *points, struct remote_object *object)
{
    static const char *const of_libc[] = {"gnu_get_libc_version", "pthread_mutex_timedlock", "dlvsym"};
    struct known_object *known = vec_slot(&points->known, (size_t)(object - points->objects->list.at));
    if (known->is_known)
        return known;
    known->is_known = true;
    known->is_loader = remote_object_symbol(points->objects, object, "_dl_allocate_tls");
    known->is_allocator = remote_object_symbol(points->objects, object, "malloc");
    // plait's own library, from an earlier recording, may have a thread waiting in one of its wrappers of
    // libc.
    known->is_system = known->is_loader || !object->inode || (known->is_allocator && !object->is_program);
    for (size_t i = 0; i < COUNT_OF(of_libc) && !object->is_program; i++)
        known->is_system |= remote_object_symbol(points->objects, object, of_libc[i]) != 0;
    known->image = open_image(points, object);
    if (!known->image && remote_object_symbol(points->objects, object, "plait_late_start"))
        known->image = image_open(points->agent_path);
    if (known->image)
        known->greenlet_entry = greenlet_stack_find_entry(object->path, known->image);
    known->cfi = known->image ? dwarf_getcfi_elf(known->image->elf) : NULL;
    return known;
}

static bool arrive(struct safe_points *points, struct walk *walk)
{
    struct remote_object *object = remote_objects_at(points->objects, walk->state.registers.value[ARCH_PC]);
    walk->object = object;
    walk->known = object ? get_to_know(points, object) : NULL;
    return object && walk->known->cfi && !walk->known->is_loader;
}

static bool begin_walk(struct safe_points *points, struct unwind_state state, size_t size, struct walk *out)
{
    uint64_t address = state.registers.value[ARCH_SP] - ARCH_RED_ZONE;
    *out = (struct walk){.state = state, .is_leaf = true};
    vec_reserve(&points->stack, size);
    out->stack =
        (struct unwind_stack){address, (unsigned char *)points->stack.at,
                              proc_read_memory(points->objects->tid, address, points->stack.at, size)};
    return arrive(points, out);
}

static enum progress step(struct safe_points *points, struct walk *walk)
{
    struct unwind_rule rule;
    struct unwind_state caller;
    uint64_t address = walk->state.registers.value[ARCH_PC] - !walk->is_leaf - walk->object->bias;
    if (!unwind_rule_from_cfi(walk->known->cfi, address, &rule) || rule.signal_frame)
        return LOST;
    const struct code_range *greenlet_entry = &walk->known->greenlet_entry;
    if (rule.outermost || (address >= greenlet_entry->start && address < greenlet_entry->end))
        return AT_ROOT;
    if (!unwind_step(&rule, &walk->stack, &walk->state, &caller) ||
        caller.registers.value[ARCH_SP] < walk->state.registers.value[ARCH_SP] + !walk->is_leaf)
        return LOST;
    walk->state = caller;
    walk->is_leaf = false;
    return !caller.registers.value[ARCH_PC] ? AT_ROOT : arrive(points, walk) ? STEPPED : LOST;
}

// Python 3, libuv and libev retry a call after EINTR, with what is left of the timeout.
static bool caller_retries(struct safe_points *points, const struct task_call *call)
{
    struct unwind_state state = {{{[ARCH_SP] = call->sp, [ARCH_PC] = call->pc}},
                                 UINT64_C(1) << ARCH_SP | UINT64_C(1) << ARCH_PC};
    struct walk walk;
    bool is_sound = begin_walk(points, state, FIRST_PIECE, &walk);
    while (is_sound && walk.known->is_system)
        is_sound = step(points, &walk) == STEPPED;
    struct remote_object *python = remote_objects_with(points->objects, "PyBytes_FromString");
    return is_sound &&
           (strstr(walk.object->path, "/uvloop/") || strstr(walk.object->path, "/gevent/libev/") ||
            (python && (walk.object == python || strstr(walk.object->path, "/lib-dynload/"))));
}

// A futex that is waited for without a bitset is a plain lock, such as those inside malloc and fork.
static bool is_plain_wait(const struct task_call *call)
{
    enum { FLAGS = 3 };
    struct wire_wait_slot slot;
    task_state_describe(call, &slot);
    switch (slot.target.object) {
    case WIRE_ON_FUTEX:
        return (call->arguments[1] & (uint32_t)FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    case WIRE_ON_DESCRIPTOR:
        return call->number == SYS_read || call->number == SYS_readv || call->number == SYS_accept ||
               call->number == SYS_accept4 ||
               (call->number == SYS_recvfrom && !(call->arguments[FLAGS] & MSG_WAITALL));
    default:
        return slot.target.object != WIRE_ON_KERNEL && slot.target.object != WIRE_ON_PATH;
    }
}

enum waking safe_points_judge_waking(struct safe_points *points, const struct task_call *call,
                                     bool has_just_begun)
{
    enum { MILLISECONDS = 3, SIGNAL_TIMEOUT = 2 };
    if (!is_plain_wait(call))
        return WAKING_HARMS;
    bool counts_milliseconds = call->number == SYS_epoll_pwait;
#ifdef SYS_epoll_wait
    counts_milliseconds |= call->number == SYS_epoll_wait;
#endif
    // These calls begin their timeout anew when they are restarted.
    bool is_endless, is_brief = false;
    if (counts_milliseconds) {
        is_endless = (int)call->arguments[MILLISECONDS] < 0;
        is_brief = (int)call->arguments[MILLISECONDS] <= SHORT_TIMEOUT_MS;
    } else if (call->number == SYS_epoll_pwait2 || call->number == SYS_rt_sigtimedwait) {
        is_endless = !call->arguments[call->number == SYS_epoll_pwait2 ? MILLISECONDS : SIGNAL_TIMEOUT];
    } else {
        return WAKING_RESTARTS;
    }
    bool can_restart = machine_restart_call(&(struct machine){0});
    if (can_restart && (is_endless || has_just_begun))
        return WAKING_RESTARTS;
    if (can_restart && is_brief) // the next call comes soon
        return WAKING_HARMS;
    return caller_retries(points, call) ? WAKING_IS_RETRIED : WAKING_HARMS;
}

// A safe stack has, from the leaf outwards: perhaps a wait in libc, the program's own frames, and the frames
// of libc that began the thread. The main thread has the program's entry point after those.
static enum verdict judge_stack(struct safe_points *points, const struct halt *held, size_t size,
                                bool is_waiting)
{
    struct walk walk;
    struct unwind_state state = {machine_registers(&held->machine), (UINT64_C(1) << ARCH_REGISTERS) - 1};
    if (!begin_walk(points, state, size, &walk))
        return UNSAFE;
    size_t own = 0, system_after = 0, own_after = 0;
    for (;;) {
        if (!own && !is_waiting && walk.known->is_system)
            return UNSAFE;
        if (!is_waiting && walk.known->is_allocator && !walk.known->is_system && !system_after)
            return UNSAFE;
        if (walk.known->is_system)
            system_after += own > 0;
        else
            ++*(system_after ? &own_after : &own);
        if (own_after > 1 || (own_after && walk.known->is_system))
            return UNSAFE;
        switch (step(points, &walk)) {
        case STEPPED:
            continue;
        case AT_ROOT:
            return own ? SAFE : UNSAFE;
        case LOST:
            return walk.stack.size == size ? UNCLEAR : UNSAFE;
        }
    }
}

bool safe_points_is_at_one(struct safe_points *points, const struct halt *held)
{
    struct task_call call = {.number = (uint64_t)machine_system_call(held->tid, &held->machine)};
    for (int i = 0; i < (int)COUNT_OF(call.arguments); i++)
        call.arguments[i] = machine_argument(&held->machine, i);
    bool is_waiting = machine_was_interrupted(held->tid, &held->machine) && is_plain_wait(&call);
    if (held->signal || held->is_job_stop)
        return false;
    enum verdict verdict = judge_stack(points, held, FIRST_PIECE, is_waiting);
    return (verdict == UNCLEAR ? judge_stack(points, held, STACK_LIMIT, is_waiting) : verdict) == SAFE;
}

void safe_points_fini(struct safe_points *points)
{
    vec_each (known, &points->known) {
        if (known->cfi)
            dwarf_cfi_end(known->cfi);
        image_free(known->image);
    }
    vec_fini(&points->known);
    vec_fini(&points->stack);
}
