// Turns a thread's samples into events of CPU time. All the time on its clock goes to a sample or to
// [unsampled], so totals are true whatever was lost. Times count from the start of the recording.
//
// The *agent* is plait's library in the process, which takes the samples. The *ledger* decides how much of
// the clock each sample gets: a sample *claims* its weight, and is *paid* as the clock allows.
#pragma once
#include "common/wire/records.h"
#include "record/cpu/cpu_ledger.h"
#include "record/cpu/perf_event.h"
#include "record/cpu/tick_phases.h"
#include "store/file/model.h"

struct thread;
struct thread_set;

struct thread_cpu {
    struct cpu_ledger ledger;
    int64_t first_clock_ns; // how much it had used when it was first seen
    int64_t unsampled_ns;   // CPU time that the agent has reported as unsampled
    int64_t last_event_ns;
    struct perf_sampler perf;
    bool is_perf_refused, switches_often;
    // Where between two of the kernel's ticks it wakes, to tell whether ticks sample it fairly.
    struct tick_phases phases;
};

void thread_cpu_begin(const struct thread_set *set, struct thread *thread, int64_t time_ns, int64_t clock_ns);
// `clock_ns` and `unsampled_ns` are running totals, as the agent reports them.
void thread_cpu_advance(struct thread_set *set, struct thread *thread, int64_t time_ns, int64_t clock_ns,
                        int64_t unsampled_ns);
// Returns the sample's event, which the caller must write.
struct event thread_cpu_add_sample(struct thread_set *set, struct thread *thread,
                                   const struct wire_sample *sample, uint32_t stack, uint32_t context);
// The thread has run while recording was paused.
void thread_cpu_add_paused_sample(struct thread_set *set, struct thread *thread, int64_t time_ns,
                                  int64_t clock_ns);
// A short thread may borrow another's stack here, which then serves for its time with the GIL too.
void thread_cpu_end(struct thread_set *set, struct thread *thread, int64_t end_ns);

// For CPU time that was spent between two moments. `thread` is an id in the result.
void thread_cpu_put_unsampled(struct thread_set *set, uint32_t thread, int64_t from_ns, int64_t to_ns,
                              int64_t cpu_ns);
