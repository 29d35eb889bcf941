// Compares the ranks of a job, or without ranks its hosts.
//
// In a job that keeps in step every rank's range lasts equally long, since the quick ones wait for the
// slowest. So they are compared by their own time: all but communication, spinning and idle waits.
#pragma once
#include "analysis/engine/selection.h"

struct member {
    int64_t rank; // or RESULT_ABSENT
    const char *host;
    bool competes;     // unlike a launcher beside its ranks, or one that had ended before the span
    process_id leader; // the process that is the rank itself
    bool leader_communicates;
    int64_t start_ns, end_ns, cpu_ns, wait_ns, own_ns, communication_ns, busy_wait_ns;
    int64_t doubtful_ns; // waits of the leader's parent, which was taken for a wrapper but may be the rank
};

// Of the own time in one range.
struct imbalance {
    range_id range;   // 0 for the whole run
    uint32_t slowest; // a member
    int64_t count;    // of the members that have it
    int64_t min_ns, mean_ns, max_ns;
    int64_t typical_ns; // the median of all but the slowest
    bool is_waiting;    // for most of its time there, the slowest did not compute
};

struct own_time {
    range_id range;
    uint32_t member;
    int64_t time_ns, cpu_ns;
    uint64_t last_counted;
};

struct ranks {
    struct selection *selection;
    VEC(struct member) members; // by rank, then host
    id_vec of_process;          // its member, counting from 1
    size_t competitors;
    VEC(struct imbalance) imbalances; // the greatest excess first
    VEC(char) communicating;          // by stack
    struct idmap places;
    VEC(struct own_time) times;
    uint64_t events;
};

// Only lists the members. `ranks` is all zeros.
void ranks_find(struct ranks *ranks, struct selection *selection);
MUST_USE bool ranks_sum(struct ranks *ranks, struct error *err);
void ranks_fini(struct ranks *ranks);

// The member whose own time that is, counting from 1; or 0.
uint32_t ranks_owner(struct ranks *ranks, const struct event *event, enum event_kind kind);

static inline int64_t imbalance_excess_ns(const struct imbalance *imbalance)
{
    return imbalance->max_ns - imbalance->typical_ns;
}
