#include "target/agent/inject/injected.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>

#include "common/base/clock.h"
#include "common/base/system_call.h"
#include "common/wire/inject_start.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/heap.h"
#include "target/agent/core/thread.h"
#include "target/agent/inject/existing_threads.h"
#include "target/agent/inject/rebinding.h"
#include "target/agent/jobs/job_hooks.h"
#include "target/agent/python/greenlets.h"
#include "target/agent/python/python_hooks.h"
#include "target/agent/ranges/definitions.h"
#include "target/agent/signals/signal_action.h"

static _Atomic enum { RESTING, CHANGING, RECORDING } state;

static bool change_from(int expected)
{
    __typeof__((void)0, state) before = expected;
    return atomic_compare_exchange_strong(&state, &before, CHANGING);
}

bool injected_stop(void)
{
    if (!change_from(RECORDING))
        return state == RESTING;
    bool stopped = rebinding_end();
    if (stopped) {
        heap_stop();
        thread_stop_all_timers();
        signal_action_remove();
    }
    state = stopped ? RESTING : RECORDING;
    return stopped;
}

void injected_restart_in_child(void)
{
    rebinding_restart_in_child();
    state = state == RESTING ? RESTING : RECORDING;
    if (!channel_is_open())
        injected_stop();
}

// With INJECT_BORROWED, the recorder (the plait process) runs this code on a thread of the program that it
// has stopped with ptrace, and traces each system call. That is too slow for the work on thousands of
// threads, so these cues tell it when to let the thread run free and when to follow it again.
static void give_cue(enum inject_way way, uint64_t cue)
{
    if (way == INJECT_BORROWED)
        SYSTEM_CALL(SYS_tgkill, agent.pid, gettid(), SIGTRAP, cue);
}

static const char *start(const char *entry, enum inject_way way)
{
    memset(agent.setting.options, 0, sizeof agent.setting.options);
    if (!launch_setting_take((char *[]){(char *)entry, NULL}, &agent.setting))
        return "the agent did not understand its setting";
    agent.pid = getpid();
    if (!agent.started && !agent_prepare())
        return "it has no thread-specific key left";
    if (!channel_open(0))
        return "it cannot reach plait's socket; from another network namespace, that needs root";
    // The process has loaded the agent by itself, and lets the recorder read its memory in spite of Yama.
    if (way == INJECT_FROM_INSIDE)
        prctl(PR_SET_PTRACER, agent.setting.recorder_pid);
    agent.recording_number++;
    agent_forget_what_was_sent();
    python_start();
    greenlets_start_injected();
    python_hooks_start();
    definitions_resend();
    signal_action_install();
    agent.started = true;
    give_cue(way, INJECT_CUE_RUN_FREE);
    existing_threads_adopt_all();
    job_hooks_start_late();
    give_cue(way, INJECT_CUE_FOLLOW);
    bool are_wrappers_in = rebinding_begin();
    heap_start();
    existing_threads_time_caller();
    if (are_wrappers_in)
        return NULL;
    channel_shared()->off = true;
    return "it can map no more memory";
}

// Starts a recording. `entry` is the recorder's options in the form of an environment entry, and `version` is
// the recorder's. Returns NULL, or the reason for refusing.
EXPORTED const char *plait_late_start(const char *entry, const char *version, enum inject_way way)
{
    if (strcmp(version, PLAIT_VERSION) != 0)
        return "it has the agent of plait " PLAIT_VERSION " in it";
    if (agent.started && strcmp(entry, agent.setting.entry) == 0)
        return INJECT_SAME_RECORDING;
    if (!agent.is_injected_mid_run)
        return "it was started under plait, whose agent serves that recording only";
    int target_errno = errno;
    const char *refusal = "another plait is recording it";
    int64_t soon_ns = clock_now_ns() + SECOND; // a recorder that has only just died counts as gone
    if (!channel_has_live_recorder(soon_ns) && injected_stop() && change_from(RESTING)) {
        refusal = start(entry, way);
        state = agent.started ? RECORDING : RESTING;
        if (refusal)
            injected_stop();
    }
    errno = target_errno;
    return refusal;
}
