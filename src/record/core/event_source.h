// The interface of a source of events: CPU samples, waits, ranges, memory, thread pools or generated code.
//
// Each profiled process sends records through a ring buffer in shared memory. The ring is written by the
// "agent", plait's library in that process. The recorder (the `plait record` process) "drains" all the rings
// in rounds, and hands each record to the source that claims its kind.
//
// A source is one struct of functions. It may have state of its own for the recording, for each process and
// for each thread, which is allocated for it and is all zeros at first. Any function may be NULL. All are
// called on the thread that drains the rings, in the order of the list in record/session/sources.c.
//
// A `now_ns` is on CLOCK_MONOTONIC. Other times count from the start of the result, which is the file being
// recorded. A "range" is a span of time that the program marks through NVTX or ITT.
#pragma once
#include "common/wire/records.h"
#include "store/file/ids.h"
#include "store/retention/sweeping.h"

struct process;
struct recording;
struct thread;
struct thread_set;

enum { MOST_SOURCES = 12, MOST_RECORD_KINDS = 64 };

#define RECORD_KIND(kind) (UINT64_C(1) << (kind))

struct event_source {
    // The sizes of its state.
    size_t recording_size, process_size, thread_size;
    // The kinds of record that it takes, each as a RECORD_KIND. No two sources may claim the same.
    uint64_t record_kinds;
    // Its index in the list and in each `source_states`. source_list_add sets this.
    size_t index;

    // The life of the recording.

    // The result is open, and there is no process yet.
    void (*start)(struct recording *recording);
    // Several times a second: writes the events that have begun and not ended, so that they survive a crash.
    void (*put_open_events)(struct recording *recording, int64_t now_ns);
    // After that, and at both ends of the recording: writes its totals, such as what it has lost.
    void (*put_totals)(struct recording *recording);
    // Passes on the events that it holds back, for a snapshot or at the end.
    void (*flush_process)(struct process *process);
    void (*flush)(struct recording *recording);
    // The last round is over. The processes that are still alive end after this.
    void (*stop)(struct recording *recording);
    // All processes have ended. This is the place for warnings about the whole recording.
    void (*finish)(struct recording *recording);
    // Frees what its state holds. This is called even if `start` was not.
    void (*fini)(struct recording *recording);

    // A round of draining, in the order of the calls.

    void (*begin_round)(struct recording *recording, int64_t now_ns);
    // Some rounds poll each live process, about every 50 ms. `statm` is the text of that file in /proc.
    void (*poll_before_drain)(struct process *process, const char *statm);
    void (*begin_drain)(struct process *process);
    // Returns false for a malformed record, which counts as lost. The program can write anything there.
    bool (*take_record)(struct process *process, const struct ring_record *record);
    // Every record that was in the ring at `begin_drain` has been taken. A half-written one prevents this.
    void (*caught_up)(struct process *process);
    // This goes through the list backwards.
    void (*end_drain)(struct process *process, int64_t now_ns);
    // These two are called in a round that polls, once all rings have been drained.
    void (*poll_after_drain)(struct process *process, int64_t now_ns);
    void (*end_poll)(struct recording *recording, int64_t now_ns);
    void (*end_round)(struct recording *recording);

    // The life of a process.

    void (*add_process)(struct process *process);
    // The child was forked from the parent, whose ring has just been drained.
    void (*inherit)(struct process *child, const struct process *parent);
    // The agent has turned itself off in a process that runs on.
    void (*agent_left)(struct process *process);
    // Its ring has been drained for the last time. A source may still move `last_seen_ns` forward.
    void (*stop_process)(struct process *process);
    // The process's end time is now fixed, and its threads end after this. `lives_on` if only the recording
    // of it ends.
    void (*end_process)(struct process *process, int64_t end_ns, bool lives_on);
    // The threads have ended, and the process's clock shows `cpu_ns` more CPU time than their events account
    // for.
    void (*take_remaining_cpu)(struct thread_set *set, thread_id thread, int64_t end_ns, int64_t cpu_ns);
    // Frees what its state holds.
    void (*fini_process)(struct process *process);

    // The life of a thread.

    // Some record has named the thread for the first time.
    void (*add_thread)(struct thread_set *set, struct thread *thread);
    // The agent has reported its start.
    void (*start_thread)(struct thread_set *set, struct thread *thread, const struct wire_thread *start);
    // Several times a second, while it is alive.
    void (*poll_thread)(struct thread_set *set, struct thread *thread, int proc_fd);
    // Whatever is open under this tid must end: its thread has exited, or a new one has the number. This goes
    // through the list backwards.
    void (*release_tid)(struct process *process, const struct wire_thread *report, int64_t time_ns);
    // The agent has reported its counters, at its exit or at that of its process.
    void (*update_thread)(struct thread_set *set, struct thread *thread, const struct wire_thread *report,
                          int64_t time_ns);
    // This must also free what its state holds.
    void (*end_thread)(struct thread_set *set, struct thread *thread, int64_t end_ns);

    // Under --keep-last, the rows of three tables are deleted ("swept") once no event uses them: stacks,
    // labels (the names of ranges) and contexts (lists of open ranges).

    // For each of those tables whose ids the source gives out, this sets how many it has given.
    void (*count_ids)(const struct recording *recording, uint32_t counts[SWEPT_COUNT]);
    // No event from before this time can come any more.
    void (*forget_before)(struct recording *recording, int64_t time_ns);
    // Adds the ids that the source still holds and may yet put into an event, so that they are not swept.
    void (*list_held_ids)(const struct recording *recording, struct retired *out);
    // Forgets its ids, so that what is still in use gets new ones.
    void (*renew_ids)(struct recording *recording, int64_t now_ns);
};

// All zeros is an empty list.
struct source_list {
    const struct event_source *at[MOST_SOURCES];
    size_t count;
    const struct event_source *by_record_kind[MOST_RECORD_KINDS];
};

void source_list_add(struct source_list *list, struct event_source *source);

// Calls one of the functions in each source that has it.
#define SOURCES_CALL(list, function, ...) \
    do { \
        for (size_t source_ = 0; source_ < (list)->count; source_++) \
            if ((list)->at[source_]->function) \
                (list)->at[source_]->function(__VA_ARGS__); \
    } while (0)

#define SOURCES_CALL_BACKWARDS(list, function, ...) \
    do { \
        for (size_t source_ = (list)->count; source_-- > 0;) \
            if ((list)->at[source_]->function) \
                (list)->at[source_]->function(__VA_ARGS__); \
    } while (0)

// The state of every source for one recording, process or thread, by the source's index.
struct source_states {
    void *of[MOST_SOURCES];
};

enum state_scope { SCOPE_OF_RECORDING, SCOPE_OF_PROCESS, SCOPE_OF_THREAD };

void source_states_init(struct source_states *states, const struct source_list *list, enum state_scope scope);
// Accepts all zeros.
void source_states_fini(struct source_states *states);

// For `list_held_ids`: keeps a stack and a context from being swept.
void source_hold_ids(struct retired *out, stack_id stack, context_id context);
