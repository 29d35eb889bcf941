// Compares the ranks of a parallel job, such as an MPI job. If there are no ranks, it compares the hosts.
//
// When ranks synchronise, a range (a span that the program marks through NVTX or ITT) lasts equally long on
// all of them, since the quick ones wait for the slowest. So they are compared by their "own time": all their
// time but communication, spinning and the waits of threads that have nothing to do.
#pragma once
#include "analysis/engine/selection.h"

// One rank or host, with all its processes.
struct member {
    int64_t rank; // or RESULT_ABSENT
    const char *host;
    bool is_compared;  // whether it is compared: a launcher is not, nor is a rank that ended before the time
                       // span
    process_id leader; // the process that does the rank's work, as opposed to wrapper scripts and helpers
    bool leader_communicates;
    int64_t start_ns, end_ns, cpu_ns, wait_ns, own_ns, communication_ns, busy_wait_ns;
    int64_t doubtful_ns; // waits of the leader's parent, which may be the real rank and no wrapper
};

// How the members' own times in one range differ.
struct imbalance {
    range_id range;   // 0 for the whole run
    uint32_t slowest; // an index into `members`
    int64_t count;    // of the members that have it
    int64_t min_ns, mean_ns, max_ns;
    int64_t typical_ns; // the median of all but the slowest
    bool is_waiting;    // for most of its time there, the slowest did not compute
};

// The own time of one member in one range.
struct own_time {
    range_id range;
    uint32_t member;
    int64_t time_ns, cpu_ns;
    uint64_t last_counted; // the number of the last event that was added
};

struct ranks {
    struct selection *selection;
    VEC(struct member) members;       // by rank, then host
    id_vec of_process;                // by process: its member's position, from 1
    size_t compared_count;            // how many members are compared
    VEC(struct imbalance) imbalances; // first the one whose slowest member is furthest above the typical
    VEC(char) communicating;          // by stack: whether it is inside a communication library
    struct idmap positions;           // by range and member: the position in `times`, from 1
    VEC(struct own_time) times;
    uint64_t events; // how many have been added
};

// Lists the members. `ranks` must be all zeros.
void ranks_find(struct ranks *ranks, struct selection *selection);
// Sums their times, and lists the imbalances.
MUST_USE bool ranks_sum(struct ranks *ranks, struct error *err);
void ranks_fini(struct ranks *ranks);

// The position, from 1, of the member whose own time the event is. 0 if it is nobody's own time.
uint32_t ranks_whose_own_time(struct ranks *ranks, const struct event *event, enum event_kind kind);

static inline int64_t imbalance_excess_ns(const struct imbalance *imbalance)
{
    return imbalance->max_ns - imbalance->typical_ns;
}
