// While the recording is paused, a sample has no stack. It only tells the recorder how far the thread's CPU
// clock has come, so that this time goes to no later sample.
#pragma once
#include "target/agent/core/channel.h"

// Sends the sample in that form and returns true, if the recording is paused. SIGNAL-SAFE.
static inline bool paused_sample_send(const struct wire_sample *sample)
{
    if (!channel_shared()->is_paused)
        return false;
    struct wire_paused_sample paused = {sample->time_ns, sample->accounted_ns, sample->tid};
    channel_send(WIRE_PAUSED_SAMPLE, &paused, sizeof paused);
    return true;
}
