#include "target/agent/signals/alternate_stack.h"

#include <sys/auxv.h>

#include "common/base/system_call.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/libc.h"
#include "target/agent/sampling/call_sampler.h"
#include "target/agent/waits/wrapper.h"

enum { HANDLER_NEEDS = 3072, KERNEL_NEEDS_IF_UNSTATED = 5120 };

#define DISARMS_ITSELF (1U << 31) // the kernel's SS_AUTODISARM

// While a handler that was moved to the program's stack has not returned: how much of ours lies below the
// frames that it will return through. Else 0.
static __thread size_t room_below_handler;
// The stack that this handler was moved to.
static __thread void *handler_stack;

struct moved_handler {
    signal_handler *function;
    int signo;
    siginfo_t *info;
    ucontext_t *context;
    stack_t stack;
    uint64_t mask;
};

static bool is_large_enough(const stack_t *stack)
{
    size_t kernel_needs = getauxval(AT_MINSIGSTKSZ);
    return !(stack->ss_flags & SS_DISABLE) &&
           stack->ss_size >= HANDLER_NEEDS + (kernel_needs ? kernel_needs : KERNEL_NEEDS_IF_UNSTATED);
}

// A handler that has not returned may have switched to a coroutine, and a stack that disarms itself is made
// for that. Several handlers can then be under way at once, which our one stack could not hold.
static bool can_move_handlers_to(const stack_t *theirs)
{
    return !agent.is_injected_mid_run && !room_below_handler &&
           !((unsigned)theirs->ss_flags & DISARMS_ITSELF);
}

static void stand_in_if_needed(struct agent_thread *self)
{
    stack_t *theirs = &self->alternate.theirs, ours = self->alternate.ours;
    if (room_below_handler)
        ours.ss_size = room_below_handler;
    if (libc()->sigaltstack(NULL, theirs) == 0 && (!is_large_enough(theirs) || can_move_handlers_to(theirs)))
        libc()->sigaltstack(&ours, NULL);
}

static bool holds(const stack_t *stack, uint64_t address)
{
    return address - (uint64_t)stack->ss_sp < stack->ss_size;
}

// Returns the mask that there was. Unlike libc's calls, this one also blocks libc's own signals.
static uint64_t set_true_mask(uint64_t mask)
{
    uint64_t before = 0;
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
    return before;
}

// The kernel refuses to change the alternate stack while the thread is running on it. So this is called on
// the new one.
static void run_on_their_stack(void *moved_handler)
{
    struct moved_handler *moved = moved_handler;
    libc()->sigaltstack(&moved->stack, NULL);
    set_true_mask(moved->mask);
    moved->function(moved->signo, moved->info, moved->context);
    set_true_mask(UINT64_MAX);
}

// Whether the kernel has just switched to our stack, where it would have switched to the program's.
static bool has_entered_ours_for_theirs(const struct agent_thread *self, const ucontext_t *context)
{
    const stack_t *ours = &self->alternate.ours, *theirs = &self->alternate.theirs;
    if (!is_large_enough(theirs) || !can_move_handlers_to(theirs) || !holds(ours, (uint64_t)context) ||
        !holds(ours, (uint64_t)__builtin_frame_address(0)))
        return false;
    struct arch_registers interrupted;
    arch_capture(context, &interrupted);
    return !holds(ours, interrupted.value[ARCH_SP]) && !holds(theirs, interrupted.value[ARCH_SP]);
}

__attribute__((noinline)) static void move_handler(struct agent_thread *self, struct moved_handler *moved)
{
    enum { OUR_FRAMES = 1024, ALIGNMENT = 16 };
    const stack_t ours = self->alternate.ours;
    moved->mask = set_true_mask(UINT64_MAX);
    moved->stack = moved->context->uc_stack = self->alternate.theirs;
    handler_stack = moved->stack.ss_sp;
    room_below_handler = (size_t)((char *)__builtin_frame_address(0) - (char *)ours.ss_sp) - OUR_FRAMES;
    uint64_t top = ((uint64_t)moved->stack.ss_sp + moved->stack.ss_size) & -(uint64_t)ALIGNMENT;
    arch_call_on_stack(moved, run_on_their_stack, (void *)top);
    room_below_handler = 0;
    moved->context->uc_stack = ours;
    libc()->sigaltstack(&ours, NULL);
    set_true_mask(moved->mask);
}

void alternate_stack_run(signal_handler *handler, int signo, siginfo_t *info, void *context)
{
    struct agent_thread *self = this_thread;
    if (self && has_entered_ours_for_theirs(self, context))
        move_handler(self, &(struct moved_handler){
                               .function = handler, .signo = signo, .info = info, .context = context});
    else
        handler(signo, info, context);
}

static void install(void *stack)
{
    libc()->sigaltstack(stack, NULL);
}

void alternate_stack_take_back(struct agent_thread *self, ucontext_t *interrupted)
{
    if (!room_below_handler || interrupted->uc_stack.ss_sp != handler_stack)
        return;
    struct arch_registers registers;
    arch_capture(interrupted, &registers);
    if (holds(&interrupted->uc_stack, registers.value[ARCH_SP]))
        return;
    // This runs on the program's stack. Newer kernels restore a context's setting before they leave that, and
    // fail.
    stack_t *ours = &self->alternate.ours;
    uint64_t mask = set_true_mask(UINT64_MAX);
    arch_call_on_stack(ours, install, (char *)ours->ss_sp + ours->ss_size);
    interrupted->uc_stack = *ours;
    room_below_handler = 0;
    set_true_mask(mask);
}

struct jump {
    libc_function *call;
    long buffer, value;
    uint64_t mask;
};

// The jump starts from our stack because __longjmp_chk lets one go downwards only from the installed stack.
static void install_ours_and_jump(void *planned_jump)
{
    struct jump jump = *(struct jump *)planned_jump;
    install(&this_thread->alternate.ours);
    room_below_handler = 0;
    set_true_mask(jump.mask);
    jump.call(jump.buffer, jump.value, 0, 0, 0, 0);
}

// Does not return if the jump leaves a handler that was moved to the program's stack.
static void jump_if_leaving_handler(struct jump jump)
{
    struct agent_thread *self = this_thread;
    if (!self)
        return;
    const stack_t *ours = &self->alternate.ours, *theirs = &self->alternate.theirs;
    if (!holds(theirs, (uint64_t)__builtin_frame_address(0)) ||
        holds(theirs, arch_stack_after_jump((const void *)jump.buffer)))
        return;
    jump.mask = set_true_mask(UINT64_MAX);
    arch_call_on_stack(&jump, install_ours_and_jump, (char *)ours->ss_sp + ours->ss_size);
}

// Wraps longjmp and its relatives. The body runs only while a moved handler is under way, and `a` and `b` are
// the call's arguments.
#define JUMP(name) \
    INTERCEPT_IF(name, room_below_handler || call_sampler_is_in_call(this_thread)) \
    { \
        call_sampler_abandon_call(this_thread); \
        if (room_below_handler) \
            jump_if_leaving_handler( \
                (struct jump){.call = wrapper_next(&next_##name), .buffer = a, .value = b}); \
        return NEXT(name); \
    }

// clang-format off
JUMP(longjmp) JUMP(_longjmp) JUMP(siglongjmp) JUMP(__longjmp_chk)
    // clang-format on

    void alternate_stack_begin(struct agent_thread *self, ucontext_t *interrupted)
{
    if (!interrupted) {
        stand_in_if_needed(self);
        return;
    }
    self->alternate.theirs = interrupted->uc_stack;
    if (!is_large_enough(&self->alternate.theirs))
        interrupted->uc_stack = self->alternate.ours;
}

bool alternate_stack_end(struct agent_thread *self)
{
    stack_t installed;
    return libc()->sigaltstack(NULL, &installed) == 0 &&
           (installed.ss_sp != self->alternate.ours.ss_sp ||
            libc()->sigaltstack(&self->alternate.theirs, NULL) == 0);
}

WRAPPER int sigaltstack(const stack_t *wanted, stack_t *old)
{
    const struct libc *next = libc();
    struct agent_thread *self = this_thread;
    if (!self)
        return next->sigaltstack(wanted, old);

    // No sample may come while a stack that is too small is installed.
    sigset_t urgent, mask;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    next->pthread_sigmask(SIG_BLOCK, &urgent, &mask);
    stack_t installed;
    int result = next->sigaltstack(wanted, &installed);
    if (result == 0) {
        if (installed.ss_sp == self->alternate.ours.ss_sp) {
            int running_on_it = installed.ss_flags & SS_ONSTACK;
            installed = self->alternate.theirs;
            if (!(installed.ss_flags & SS_DISABLE))
                installed.ss_flags |= running_on_it;
        }
        if (wanted && agent_owns_process())
            stand_in_if_needed(self);
        if (old)
            *old = installed;
    }
    next->pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return result;
}
