#include "record/stacks/nuitka_stack.h"

static bool is_in_nuitka(const struct native_frame *frame)
{
    return frame->library && frame->library->named.nuitka.is_nuitka;
}

bool nuitka_stack_lacks_debug_info(const struct native_stack *native)
{
    vec_each (frame, &native->frames)
        if (is_in_nuitka(frame) && !frame->library->named.nuitka.main_source)
            return true;
    return false;
}

bool nuitka_stack_has_lines(const struct native_stack *native)
{
    bool has_any = false;
    vec_each (frame, &native->frames)
        has_any |= is_in_nuitka(frame);
    return has_any && native->whole && !nuitka_stack_lacks_debug_info(native);
}

uint64_t nuitka_stack_boundary(const struct native_stack *native)
{
    // If the outermost frames are missing, so may be the callers of some of the Python frames.
    for (size_t i = native->frames.count; i-- > 0 && native->whole;)
        if (is_in_nuitka(&native->frames.at[i]) && native->frames.at[i].top)
            return native->frames.at[i].top - 1;
    return 0;
}
