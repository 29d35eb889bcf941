#include "record/stacks/native_stack.h"

#include <string.h>

enum { MOST_FRAMES = WIRE_STACK_LIMIT / 16 };

// One frame during unwinding. `at.site` has what is cached about its address, and `at.interrupted` means that
// this is the next instruction to run, not a return address.
struct cursor {
    struct unwind_state state;
    struct frame_site at;
    const struct unwind_rule *reached_by;
};

static bool is_signal_frame(const struct unwind_rule *rule)
{
    return rule && rule->signal_frame;
}

// Completes `caller`, whose registers are set, if they are those of a frame further up the stack.
static bool lands_in_code(struct address_space *space, const struct cursor *frame, struct cursor *caller,
                          bool interrupted)
{
    uint64_t sp = frame->state.registers.value[ARCH_SP], its_sp = caller->state.registers.value[ARCH_SP];
    // Only a function that has called nothing can be without stack of its own. A signal handler
    // may have run on another stack altogether.
    bool comparable =
        unwind_knows(&frame->state, ARCH_SP) && unwind_knows(&caller->state, ARCH_SP) && !interrupted;
    if (comparable && (its_sp < sp || (its_sp == sp && !frame->at.interrupted)))
        return false;
    return address_space_find(space, caller->state.registers.value[ARCH_PC], interrupted, &caller->at);
}

static bool lands_after_call(struct address_space *space, const struct cursor *frame, struct cursor *caller,
                             bool interrupted)
{
    return lands_in_code(space, frame, caller, interrupted) &&
           (interrupted || caller->at.site->follows_call || is_signal_frame(caller->at.site->from_cfi));
}

static bool step(struct address_space *space, const struct unwind_stack *stack, const struct cursor *frame,
                 struct cursor *caller)
{
    const struct unwind_rule *cfi = frame->at.site->from_cfi;
    caller->reached_by = cfi;
    if (cfi && unwind_step(cfi, stack, &frame->state, &caller->state) &&
        lands_after_call(space, frame, caller, cfi->signal_frame))
        return true;
    // Hand-written assembly often has CFI that leaves out its pushes.
    const struct unwind_rule *decoded = address_space_decode(space, &frame->at);
    caller->reached_by = decoded;
    if (decoded && unwind_step(decoded, stack, &frame->state, &caller->state) &&
        lands_after_call(space, frame, caller, false))
        return true;
    caller->reached_by = NULL;
    if (cfi) // makecontext and its like plant a return address that no call precedes
        return unwind_step(cfi, stack, &frame->state, &caller->state) &&
               lands_in_code(space, frame, caller, false);
    if (frame->at.interrupted && unwind_step_by_link_register(&frame->state, &caller->state) &&
        lands_after_call(space, frame, caller, false))
        return true;
    return unwind_step_by_frame_pointer(stack, &frame->state, &caller->state) &&
           lands_after_call(space, frame, caller, false);
}

// Whether a frame whose caller cannot be found is the thread's outermost, rather than a failure to unwind.
static bool is_first_frame(const struct wire_sample *sample, const struct unwind_stack *stack,
                           const struct cursor *frame)
{
    const struct unwind_rule *cfi = frame->at.site->from_cfi;
    struct unwind_state caller;
    if (cfi && unwind_step(cfi, stack, &frame->state, &caller) && caller.registers.value[ARCH_PC] == 0)
        return true;
    // The loader's entry point has no CFI, and neither has that of some coroutine libraries.
    return !(sample->flags & WIRE_STACK_CUT) && stack->size &&
           stack->address + stack->size - frame->state.registers.value[ARCH_SP] <= 64;
}

static void add_frame(struct address_space *space, const struct frame_site *at, uint64_t pc,
                      struct native_stack *out)
{
    vec_push(&out->frames, {address_space_location(space, at), at->site->in_eval_loop, at->site->in_collector,
                            0, at->library, at->site->activity, pc, NULL});
    out->knows_collector |= at->library && at->library->collector.count;
}

static void look_up_frames(struct address_space *space, const unsigned char *bytes, size_t count,
                           struct native_stack *out)
{
    for (size_t i = 0; i < count; i++) {
        struct wire_frame frame;
        struct frame_site at;
        memcpy(&frame, bytes + i * sizeof frame, sizeof frame);
        if (i > 0)
            out->frames.at[i - 1].top = frame.sp;
        if (!address_space_find(space, frame.pc, i == 0, &at))
            return;
        add_frame(space, &at, frame.pc, out);
    }
    out->whole = true;
}

void native_stack_unwind(struct address_space *space, const struct wire_sample *sample,
                         const unsigned char *stack_bytes, struct native_stack *out)
{
    const struct unwind_stack stack = {sample->stack_address, stack_bytes, sample->stack_size};
    struct cursor frame = {.state = {sample->registers, (UINT64_C(1) << ARCH_REGISTERS) - 1}}, caller;
    out->frames.count = 0;
    out->whole = out->knows_collector = false;
    if (sample->flags & WIRE_UNWOUND) {
        look_up_frames(space, stack_bytes, sample->stack_size / sizeof(struct wire_frame), out);
        return;
    }
    // A sample that one of the agent's wrappers took gets the wrapped function as its leaf.
    struct frame_site called;
    if (sample->called_function && address_space_find(space, sample->called_function, true, &called)) {
        add_frame(space, &called, sample->called_function, out);
        out->frames.at[0].top = sample->registers.value[ARCH_SP];
    }
    if (!address_space_find(space, sample->registers.value[ARCH_PC], true, &frame.at)) {
        vec_push(&out->frames, {.location = catalog_marker(space->recording->catalog, MARKER_UNKNOWN)});
        return;
    }
    while (out->frames.count < MOST_FRAMES) {
        add_frame(space, &frame.at, frame.state.registers.value[ARCH_PC], out);
        out->whole = frame.at.site->from_cfi && frame.at.site->from_cfi->outermost;
        if (out->whole)
            return;
        if (!step(space, &stack, &frame, &caller)) {
            out->whole = is_first_frame(sample, &stack, &frame);
            return;
        }
        out->frames.at[out->frames.count - 1].rule = caller.reached_by;
        if (unwind_knows(&caller.state, ARCH_SP))
            out->frames.at[out->frames.count - 1].top = caller.state.registers.value[ARCH_SP];
        frame = caller;
    }
}
