#include "target/agent/core/side_effects.h"

#include <errno.h>
#include <sys/mman.h>

#include "target/agent/core/channel.h"
#include "target/agent/core/safe_read.h"
#include "target/agent/waits/wrapper.h"

static bool has_interrupted_a_call(const void *context)
{
    struct arch_registers registers;
    arch_capture(context, &registers);
    if ((int64_t)registers.value[ARCH_RESULT] != -EINTR)
        return false;
    uint8_t code[ARCH_LONGEST_CALL];
    return safe_read_prefix(registers.value[ARCH_PC] - sizeof code, code, sizeof code) == sizeof code &&
           arch_ends_in_system_call(code);
}

void side_effects_check_signal(bool is_ours, bool program_has_handler, const void *context)
{
    if (!channel_is_open())
        return;
    if (!is_ours && program_has_handler)
        channel_shared()->has_shared_signal = true;
    else if (has_interrupted_a_call(context))
        channel_shared()->has_interrupted_call = true;
}

INTERCEPT(mlockall)
{
    if (!(a & MCL_ONFAULT) && channel_is_open())
        channel_shared()->has_locked_memory = true;
    return NEXT(mlockall);
}
