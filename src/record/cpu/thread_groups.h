// Shares samples among short threads of one kind, such as those of a server that starts one for each request,
// or the only threads of many short processes.
//
// A thread that runs for half an interval is sampled half of the time, and its sample then stands for a whole
// interval: for its own time, and for that of another thread that got no sample. So a thread that ends leaves
// what its samples are still owed to its group, and one that ends with time to spare pays it there. Each
// thread keeps the CPU time of its own clock, and each stack gets its fair share of the group's.
//
// A *claim* is a sample with the CPU time that it is still owed. A thread's *ledger* holds its claims and its
// CPU clock.
#pragma once
#include "common/base/idmap.h"
#include "record/cpu/cpu_ledger.h"
#include "record/cpu/tick_phases.h"

struct thread_group {
    uint64_t members; // how many threads of the group have ended
    uint64_t claims_made;
    claim_vec claims; // oldest first; the first one's `cpu_ns` is negative if more was paid than was owed
    // When the members wake between two ticks. Each wakes too seldom to be judged alone.
    struct tick_phases phases;
};

// All zeros at first.
struct thread_groups {
    VEC(struct thread_group) all;
    struct idmap by_kind; // places in `all`, from 1
};

// Threads are of one kind if they start in the same function, and their names differ only in digits.
uint64_t thread_groups_kind_of(const char *thread_name, uint64_t start_function);

// The group of a thread that has ended. NULL if it ran long enough to need none, or there are too many kinds.
struct thread_group *thread_groups_find(struct thread_groups *groups, uint64_t kind,
                                        const struct cpu_ledger *ledger, int64_t thread_cpu_ns);
// For a member that has paid its own claims as far as it could. Takes over the others, or makes a payment of
// its unpaid time and returns true. The first few members make no payment.
bool thread_group_settle(struct thread_group *group, struct cpu_ledger *ledger, struct cpu_claim *payment);
// Roughly how much CPU time of all groups the ticks may have given to the wrong stacks.
int64_t thread_groups_uneven_ns(const struct thread_groups *groups, int64_t tick_ns);
void thread_groups_fini(struct thread_groups *groups);
