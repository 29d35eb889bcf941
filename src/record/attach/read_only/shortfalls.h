// What the machine has kept a read-only recording from getting, and the warnings that say so.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// All zeros at first.
struct shortfalls {
    int64_t looks, late_looks;
    int64_t samples, samples_in_kernel, blurred_samples;
    int probe_failure; // the errno of the first probe that could not be opened; or 0
    unsigned warned;   // a bit for each warning that has been sent
};

void shortfalls_count_look(struct shortfalls *shortfalls, bool is_injected);
// `is_in_kernel`: the sample has no native frames for that reason.
void shortfalls_count_sample(struct shortfalls *shortfalls, bool is_in_kernel, bool is_blurred);
void shortfalls_note_no_probe(struct shortfalls *shortfalls, int failure);

// Whether it is worth asking for real-time priority. A warning takes many more.
bool shortfalls_are_some_looks_late(const struct shortfalls *shortfalls);
// Sends each warning that is due, once.
void shortfalls_warn(struct shortfalls *shortfalls, int link);
