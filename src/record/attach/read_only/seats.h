// Holds a running thread of another process still, by taking its CPU for a moment.
//
// A signal or a ptrace stop would interrupt the thread's system call. Losing the CPU does not: it happens to
// every thread all the time. So each CPU gets a *seat*, a thread of ours that is pinned to it and does
// nothing but spin when it is called. The scheduler may refuse, so the caller must check that the thread
// stood still.
#pragma once
#include <stdbool.h>

#include "common/base/vec.h"

struct seat;

// Indexed by CPU. All zeros at first. The seats last as long as the process.
typedef VEC(struct seat *) seat_vec;

// NULL if that CPU's seat has not started yet, or may not run there.
struct seat *seats_find(seat_vec *seats, int cpu);

// The seat takes its CPU at once.
void seat_call(struct seat *seat);
// The seat takes its CPU when `fd` becomes readable.
void seat_call_upon(struct seat *seat, int fd);
// Spins until it has, but only for some tens of microseconds.
bool seat_wait(const struct seat *seat);
// Ends a call. If this does not come within a millisecond, the seat leaves by itself.
void seat_release(struct seat *seat);
