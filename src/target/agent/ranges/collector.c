#include "target/agent/ranges/collector.h"

#include "common/base/clock.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/heap.h"
#include "target/agent/python/greenlets.h"
#include "target/agent/ranges/child_tasks.h"
#include "target/agent/ranges/nvtx_tool.h"

void collector_steer(enum wire_steering steering)
{
    static atomic_bool has_stopped;
    if (!channel_is_open() || (has_stopped && !agent.is_injected_mid_run))
        return;
    has_stopped = steering == WIRE_REQUEST_STOP;
    if (steering == WIRE_REQUEST_RESUME)
        heap_report_before_resume();
    struct wire_pause change = {clock_now_ns(), steering};
    if (steering == WIRE_REQUEST_RESUME)
        channel_shared()->is_paused = false;
    if (!channel_send_blocking(WIRE_PAUSE, &change, sizeof change, NULL, 0))
        channel_send(WIRE_PAUSE, &change, sizeof change);
}

static void set_paused(bool paused)
{
    collector_steer(paused ? WIRE_REQUEST_PAUSE : WIRE_REQUEST_RESUME);
}

static void act(enum wire_action action, uint64_t range, const void *context)
{
    if (nvtx_tool_is_attached())
        range_stream_send(action, range, &(struct range_event){.value = (uint64_t)context});
}

// Makes the range hold the samples of that task only, not all of its thread's.
static void bind_range(uint64_t range, const void *context)
{
    act(WIRE_BIND, range, context);
    if (nvtx_tool_is_attached())
        child_tasks_watch();
}

// Says that the calling thread's next push or mark is made by that task.
static void enter_task(const void *context)
{
    act(WIRE_IN_TASK, 0, context);
}

// A generator's range holds the thread's samples from each resume to the next suspend.
static void resume(uint64_t range)
{
    act(WIRE_RESUME, range, NULL);
}

static void suspend(uint64_t range)
{
    act(WIRE_SUSPEND, range, NULL);
}

static bool pop_at(const void *domain, int depth)
{
    if (nvtx_tool_is_attached())
        range_stream_pop_at(nvtx_tool_domain((nvtxDomainHandle_t)domain), depth);
    return nvtx_tool_is_attached();
}

// These two count causes of warnings: torch.compile has compiled an annotated function, which then makes no
// ranges; and decorated generators are nested too deeply to follow.
static void note_compiled(void)
{
    channel_count_warning(WIRE_ANNOTATION_COMPILED);
}

static void note_deep_nesting(void)
{
    channel_count_warning(WIRE_NESTED_DEEPLY);
}

static const void *greenlet_task(const void *context)
{
    return (const void *)greenlets_running_task((uint64_t)context);
}

const struct collector collector_of_agent = {sizeof collector_of_agent,
                                             set_paused,
                                             bind_range,
                                             enter_task,
                                             resume,
                                             suspend,
                                             pop_at,
                                             note_compiled,
                                             note_deep_nesting,
                                             &greenlets_are_loaded,
                                             greenlet_task};
EXPORTED extern const struct collector plait_collector __attribute__((alias("collector_of_agent")));
