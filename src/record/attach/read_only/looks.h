// Finds a thread's waits and its time with the GIL, from outside its process. About once in each sampling
// interval, in a *round*, plait looks at each thread's state in /proc. What it finds is sent as records to
// the recorder, which writes the result.
//
// A wait that a round finds counts from half way since the round before, until half way to the round that no
// longer finds it. That is right on average for a wait of any length. The scheduler's clocks say exactly how
// long the thread has slept. Its waits never get more than that, and what they lack is spread thinly over
// later ones.
#pragma once
#include "record/attach/read_only/watched.h"

enum look { LOOK_NOTHING_NEW, LOOK_NEW_WAIT, LOOK_PUT_OFF };

// `is_old` means that the thread ran before plait found its process. Its CPU time so far belongs to no
// sample.
void looks_begin_thread(struct watched *process, struct watched_thread *thread, bool is_old);
// Without `may_copy_stacks`, a wait that is new is left for a later round, and the result is LOOK_PUT_OFF.
enum look looks_at_thread(struct watched *process, struct watched_thread *thread, bool may_copy_stacks);
// For a thread that is known to be still asleep.
void looks_pass_over(struct watched *process, struct watched_thread *thread, int64_t now_ns);
void looks_end_thread(struct watched *process, struct watched_thread *thread, bool lives_on);
void looks_free_thread(struct watched_thread *thread);
