// Shares the time on one thread's CPU clock among its samples.
//
// A sample claims its weight, which is the same whatever the thread was doing. That makes shares fair, but
// weights add up to the clock's time only on average. The ledger makes the sum exact without spoiling the
// shares. It never pays out more than the clock has counted: what it cannot pay at once it owes, and pays to
// the same stack later. And it corrects every claim by a small part of what the claims so far were off by.
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "common/base/vec.h"

enum sample_source {
    // By a CPU timer, which fires at the kernel's tick.
    SAMPLE_BY_TICK,
    SAMPLE_BY_PERF_EVENT,  // samples user mode only
    SAMPLE_BY_KERNEL_TICK, // a tick in the kernel, while a perf event samples user mode
    SAMPLE_BY_WRAPPER,     // by plait's wrapper of a libc call; the other sources leave that call out
};

struct cpu_claim {
    int64_t time_ns; // of the sample
    int64_t cpu_ns;
    uint32_t stack, context;
    enum sample_source source;
    bool holds_gil;
};

typedef VEC(struct cpu_claim) claim_vec;

struct cpu_ledger {
    int64_t spacing_ns;    // the sampling interval or the tick, whichever is longer
    int64_t paid_ns;       // the time on the clock that has been paid out as events
    int64_t clock_ns;      // how far the thread is known to have run
    int64_t sampled_at_ns; // the clock at the last sample
    int64_t lent_ns;       // kernel time that perf samples have taken for now
    claim_vec claims;      // of recent samples, oldest first, each with what it is still owed
};

void cpu_ledger_begin(struct cpu_ledger *ledger, int64_t spacing_ns, int64_t clock_ns);
void cpu_ledger_advance(struct cpu_ledger *ledger, int64_t clock_ns);
void cpu_ledger_fini(struct cpu_ledger *ledger);

// The time on the clock that no event has yet.
int64_t cpu_ledger_unpaid_ns(const struct cpu_ledger *ledger);
// Takes up to `cpu_ns` of that, and returns how much.
int64_t cpu_ledger_take(struct cpu_ledger *ledger, int64_t cpu_ns);

// Before a sample of this weight: takes and returns the time that is too much for chance to explain. The
// ticks have missed the thread then, and it may have been anywhere.
int64_t cpu_ledger_take_missed(struct cpu_ledger *ledger, int64_t weight_ns);
// The sample's `cpu_ns` is its weight. Returns what it is paid now.
int64_t cpu_ledger_pay_sample(struct cpu_ledger *ledger, struct cpu_claim sample);

// The next three functions each make one payment to an earlier sample, or return false if they can make none.
// This one pays a claim once it can pay it whole.
bool cpu_ledger_pay_owed(struct cpu_ledger *ledger, struct cpu_claim *payment);
// For the end of the thread: pays as much of a claim as it can.
bool cpu_ledger_pay_owed_in_part(struct cpu_ledger *ledger, struct cpu_claim *payment);
// For the end of the thread: gives time that nobody claims to the last samples by ticks, once to each.
bool cpu_ledger_pay_unclaimed(struct cpu_ledger *ledger, struct cpu_claim *payment);

// Gives the pool worker's sample of this time its full stack, now that its caller is known.
void cpu_ledger_restack(struct cpu_ledger *ledger, int64_t time_ns, uint32_t stack, uint32_t context);
// No earlier sample is paid anything more.
void cpu_ledger_forget_claims(struct cpu_ledger *ledger);
