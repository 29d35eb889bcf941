// Counts what the machine has kept plait from getting while it samples a process from outside, and sends the
// warnings that say so. A *look* is one check of which threads are on a CPU; it is late if plait itself had
// to wait for a CPU. A *probe* is the perf event that gets a running thread's native stack.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// All zeros at first.
struct shortfalls {
    int64_t looks, late_looks;
    int64_t samples, samples_in_kernel, samples_lacking_inner_frames;
    int probe_failure; // the errno of the first probe that could not be opened; or 0
    unsigned warned;   // a bit for each warning that has been sent
};

void shortfalls_count_look(struct shortfalls *shortfalls, bool is_late);
// `is_in_kernel`: the sample has no native frames for that reason.
void shortfalls_count_sample(struct shortfalls *shortfalls, bool is_in_kernel, bool lacks_inner_frames);
void shortfalls_note_no_probe(struct shortfalls *shortfalls, int failure);

// Whether it is worth asking for real-time priority. A warning needs many more late looks.
bool shortfalls_are_some_looks_late(const struct shortfalls *shortfalls);
// Sends each warning that is due, once. `link` is the socket to the process that writes the result.
void shortfalls_warn(struct shortfalls *shortfalls, int link);
