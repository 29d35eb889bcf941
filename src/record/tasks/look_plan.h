// Decides when to look at a process's tasks, and how many of them to read, within a budget of CPU time.
//
// Time is cut into periods. Each period has one look, at a random instant, and that look stands for the whole
// period. The period's length is fixed before the look, so sums are right on average
// whatever the program's rhythm. Times are on CLOCK_MONOTONIC.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct look_cost {
    int64_t cpu_ns;         // that the look has taken
    int64_t program_cpu_ns; // the process's CPU clock
    size_t task_count;
};

struct look_plan {
    int64_t from_ns, until_ns; // the period of the next look
    int64_t due_ns;
    int64_t looked_ns; // the last time that the process was looked at, or was known to have no tasks
    // After an attach, until the process's tasks have first been read: the time of the attach. Else 0.
    int64_t unread_since_ns;

    double credit_ns; // CPU time that may be spent beyond the steady share; negative for a debt
    double busy;      // the share of a CPU that the process has used lately, up to 1
    int64_t settled_ns;
    struct look_cost last;
};

void look_plan_init(struct look_plan *plan, int64_t now_ns);
// Returns the time for which a look that is taken now stands. `is_on_time` is false if the recorder did not
// wake for it, as it does not while there are no tasks.
int64_t look_plan_begin(struct look_plan *plan, int64_t now_ns, bool is_on_time);
// The share of `count` tasks that a look reads: above 0, and at most 1.
double look_plan_share_of_tasks(size_t count);
// Plans the next look.
void look_plan_end(struct look_plan *plan, int64_t now_ns, const struct look_cost *cost);
