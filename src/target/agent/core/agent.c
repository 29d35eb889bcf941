#include "target/agent/core/agent.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/heap.h"
#include "target/agent/core/libc.h"
#include "target/agent/core/mappings.h"
#include "target/agent/core/resident_peak.h"
#include "target/agent/core/safe_read.h"
#include "target/agent/core/thread.h"
#include "target/agent/core/versions.h"
#include "target/agent/inject/injected.h"
#include "target/agent/jobs/job_records.h"
#include "target/agent/python/greenlet_log.h"
#include "target/agent/python/python.h"
#include "target/agent/python/python_hooks.h"
#include "target/agent/ranges/labels.h"
#include "target/agent/signals/signal_action.h"
#include "target/agent/waits/bypass.h"
#include "target/agent/waits/wrapper.h"

struct agent agent;

static atomic_bool has_tried_to_start;

bool agent_owns_process(void)
{
    return agent.started && getpid() == agent.pid;
}

void agent_forget_what_was_sent(void)
{
    python_forget_sent();
    mappings_forget_sent();
    labels_forget_sent();
    job_records_forget_sent();
    wait_timer_forget_all();
}

void agent_restart_in_child(void)
{
    if (!agent.started && !agent.is_injected_mid_run) // it has left, because of a seccomp filter
        return;
    int target_errno = errno;
    bool follow = agent.setting.follow_children && channel_is_open();
    pid_t parent = agent.pid;
    agent.pid = getpid();
    if (this_thread)
        this_thread->waits.slot = NULL;
    channel_forget();
    mappings_unloads_under_way = 0;
    agent_forget_what_was_sent();
    if (follow && channel_open(parent))
        python_announce();
    greenlet_log_announce();
    thread_restart_in_child();
    heap_restart_in_child();
    if (agent.is_injected_mid_run)
        injected_restart_in_child();
    errno = target_errno;
}

bool agent_prepare(void)
{
    agent.tick_ns = clock_tick_ns();
    safe_read_prepare();
    return thread_prepare() && pthread_atfork(NULL, NULL, agent_restart_in_child) == 0;
}

static bool is_excluded(void)
{
    const char *path = (const char *)getauxval(AT_EXECFN);
    if (!path)
        return false;
    const char *slash = strrchr(path, '/');
    return launch_has_option(&agent.setting, LAUNCH_OPTION_EXCLUDED_PROGRAM, slash ? slash + 1 : path);
}

static void start(void)
{
    if (atomic_exchange(&has_tried_to_start, true))
        return;
    int target_errno = errno;
    agent.is_injected_mid_run = !launch_variable(environ, LAUNCH_VARIABLE) && !libc_comes_after_agent();
    libc_resolve();
    wrapper_resolve_all();
    if (!agent.is_injected_mid_run)
        versions_offer_present();
    if (launch_setting_take(environ, &agent.setting) && !is_excluded()) {
        agent.pid = getpid();
        if (channel_open(0) && agent_prepare()) {
            python_start();
            python_hooks_start();
            bypass_wrappers();
            signal_action_install();
            agent.started = true;
            thread_adopt_caller();
            heap_start();
        }
    }
    errno = target_errno;
}

void agent_start(void)
{
    static atomic_bool has_resolved_early;
    if (atomic_load_explicit(&has_tried_to_start, memory_order_relaxed))
        return;
    // A function in the program's preinit array runs before libc has an environment, and so a setting.
    if (environ)
        start();
    else if (!atomic_exchange(&has_resolved_early, true))
        libc_resolve();
}

static void report_title(void)
{
    struct wire_title title;
    if (wire_title_read_own(&title))
        channel_send(WIRE_TITLE, &title, sizeof title);
}

void agent_report_before_leaving(void)
{
    if (!agent_owns_process() || !channel_is_open())
        return;
    int target_errno = errno;
    mappings_send_before_leaving();
    heap_report_before_leaving();
    resident_peak_report();
    thread_report_all();
    report_title();
    struct wire_process_cpu cpu = {clock_now_ns(), clock_read_ns(CLOCK_PROCESS_CPUTIME_ID)};
    channel_send(WIRE_PROCESS_CPU, &cpu, sizeof cpu);
    errno = target_errno;
}

__attribute__((constructor)) static void on_load(void)
{
    start();
}

__attribute__((destructor)) static void on_unload(void)
{
    agent_report_before_leaving();
}

WRAPPER void _exit(int status)
{
    agent_report_before_leaving();
    libc()->_exit(status);
    __builtin_unreachable();
}

WRAPPER void _Exit(int status)
{
    _exit(status);
}
