#include "record/cpu/perf_choice.h"

#include <errno.h>

#include "common/base/alloc.h"
#include "common/base/proc.h"
#include "common/base/units.h"
#include "record/cpu/cpu_source.h"

enum { TICKS_BEFORE_EVENT = 5, MOST_DOUBLINGS = 6 };

// Less than this, or than this part of all CPU time, gets no warning.
#define LEAST_UNEVEN_NS (100 * MILLISECOND)
enum { UNEVEN_PART = 20 };

static bool could_start_event(const struct thread_set *set, const struct thread *thread)
{
    const struct thread_cpu *cpu = cpu_of_thread(thread);
    return !set->is_read_only && cpu->perf.current.fd < 0 && !cpu->is_perf_refused && !cpu->switches_often;
}

static bool start_event(const struct thread_set *set, struct thread *thread)
{
    struct recording *recording = set->recording;
    SCOPED(drop_memory) char *task = alloc_printf("/proc/%d/task/%d", set->pid, thread->tid);
    errno = EPERM;
    if (set->shares_our_pids && access(task, F_OK) == 0 &&
        perf_sampler_start(&cpu_of_thread(thread)->perf, thread->tid, recording->interval_ns))
        return true;
    cpu_of_thread(thread)->is_perf_refused = true;
    if (errno == ESRCH || errno == ENOENT) // it has ended
        return false;
    cpu_of_recording(recording)->perf_errno = errno;
    if (recording->interval_ns < recording->tick_ns)
        catalog_warn(recording->catalog, "interval",
                     "Some threads were sampled only at the kernel's tick: perf_event_open: %s.",
                     strerror(errno));
    return false;
}

void perf_choice_see_sample(struct thread_set *set, struct thread *thread, const struct wire_sample *sample)
{
    const struct recording *recording = set->recording;
    struct thread_cpu *cpu = cpu_of_thread(thread);
    cpu->switches_often = sample->flags & WIRE_SWITCHES_OFTEN;
    if (cpu->switches_often)
        perf_sampler_stop(&cpu->perf);
    perf_sampler_see_sample(&cpu->perf, thread->tid, recording->interval_ns, sample->time_ns);

    int64_t cpu_used_ns = cpu->ledger.clock_ns - cpu->first_clock_ns;
    bool has_run_a_while = cpu_used_ns >= TICKS_BEFORE_EVENT * recording->tick_ns;
    if (could_start_event(set, thread) && (has_run_a_while || recording->interval_ns < recording->tick_ns))
        start_event(set, thread);
}

// CPU time that no sample accounts for also grows for other reasons. Searches that find nothing therefore
// become rarer.
void perf_choice_find_missed(struct process *process)
{
    struct thread_set *set = &process->threads;
    struct process_cpu *search = cpu_of_process(process);
    int64_t least_ns = TICKS_BEFORE_EVENT * set->recording->tick_ns;
    int64_t debt_ns = process->cpu_ns - set->accounted_ns;
    search->debt_ns = MIN(search->debt_ns, debt_ns);
    if (!set->shares_our_pids || debt_ns - search->debt_ns < least_ns << search->fruitless_searches)
        return;
    search->debt_ns = debt_ns;

    bool has_started_one = false;
    vec_each (thread, &set->threads) {
        if (!thread->tid || !could_start_event(set, thread))
            continue;
        int64_t clock_ns =
            (int64_t)proc_number(proc_read(process->proc_fd, "task/%d/schedstat", thread->tid).text, 0);
        if (clock_ns - cpu_of_thread(thread)->first_clock_ns >= least_ns / 2)
            has_started_one |= start_event(set, thread);
    }
    search->fruitless_searches = has_started_one ? 0 : MIN(search->fruitless_searches + 1, MOST_DOUBLINGS);
}

// Says why no perf event sampled the time instead. The caller frees the text.
static char *explain_ticks(int perf_errno)
{
    if (perf_errno)
        return alloc_printf(
            "Perf events would avoid that, but perf_event_open failed: %s. `plait doctor` says more.",
            strerror(perf_errno));
    return alloc_text(
        "Only the tick can sample page faults, rarer system calls, brief threads and processes, and threads "
        "that switch thousands of times a second.");
}

void perf_choice_warn(struct recording *recording)
{
    const struct recording_cpu *cpu = cpu_of_recording(recording);
    // This is the CPU time that ticks missed, or may have given to the wrong stacks. Brief threads of one
    // kind are judged as a group.
    int64_t uneven_ns = cpu->uneven_ns + thread_groups_uneven_ns(&cpu->groups, recording->tick_ns);
    if (uneven_ns < MAX(LEAST_UNEVEN_NS, recording->accounted_ns / UNEVEN_PART))
        return;
    struct short_text amount = units_format_time((double)uneven_ns / 1e9);
    if (recording->options->pid && recording->options->way == ATTACH_READ_ONLY) {
        catalog_warn(
            recording->catalog, "uneven_samples",
            "About %s of CPU time is [unsampled]. From outside, plait misses threads and children that "
            "live only for some milliseconds, and whatever runs while it waits for a CPU. --inject "
            "samples those.",
            amount.text);
        return;
    }
    SCOPED(drop_memory) char *explanation = explain_ticks(cpu->perf_errno);
    catalog_warn(
        recording->catalog, "uneven_samples",
        "About %s of CPU time is [unsampled] or may be under the wrong function. The kernel's tick keeps "
        "step with some threads, as it does when a clock paces them or the CPUs are overloaded. %s",
        amount.text, explanation);
}
