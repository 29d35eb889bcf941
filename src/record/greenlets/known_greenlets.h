// Keeps the addresses of a process's greenlets (of their implementations), for the looks at its tasks.
//
// The agent (plait's library in the process) has a log of the new ones. Those from before the log, or that it
// has lost, are found by a search. Without a log there is a search now and then. That finds few new addresses
// in a steady program, because a new greenlet mostly takes the place of one that has ended.
#pragma once
#include "record/greenlets/greenlet_search.h"
#include "record/tasks/task_look.h"

struct known_greenlet {
    uint64_t implementation;
    uint64_t absent_in_look; // the number of the look that found no greenlet there; or 0
};

// All zeros at first.
struct known_greenlets {
    VEC(struct known_greenlet) all;
    struct idmap positions; // in `all`, from 1
    uint64_t look_number;
    uint64_t log_count; // of the entries that have been read

    int64_t searched_ns, search_cost_ns; // of the last search; 0 before the first
    uint64_t searched_population;        // the highest at any search
};

// Call this once in each look. `population` is any number that rises and falls with that of the greenlets.
void known_greenlets_update(struct known_greenlets *known, struct task_look *look, uint64_t population);
// Says whether a look has found a greenlet at one of the addresses.
void known_greenlets_note(struct known_greenlets *known, const struct task_look *look,
                          uint64_t implementation, bool is_there);
void known_greenlets_fini(struct known_greenlets *known);
