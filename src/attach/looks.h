// What each look at a watched thread is worth.
//
// The scheduler's clocks say exactly how long a thread has run and how long it has slept. A look that finds
// it running gives its stack the CPU time that no sample has yet, and one that finds it asleep does the same
// with the time asleep. So the totals are exact, and only their division among stacks is an estimate.
#pragma once
#include "attach/watched.h"

enum look { LOOK_NOTHING_NEW, LOOK_ASKED_TO_STOP, LOOK_NEW_WAIT, LOOK_PUT_OFF };

// `is_old`: what it has used so far belongs to no sample.
void looks_begin_thread(struct watched *process, struct watched_thread *thread, bool is_old);
// Without `may_copy` a new wait is put off.
enum look looks_at_thread(struct watched *process, struct watched_thread *thread, bool may_copy);
// For a thread that is known to be still asleep.
void looks_pass_over(struct watched *process, struct watched_thread *thread, int64_t now_ns);
// Samples a thread that is held, and releases it.
void looks_at_held_thread(struct watched *process, struct watched_thread *thread);
void looks_end_thread(struct watched *process, struct watched_thread *thread, bool lives_on);
void looks_free_thread(struct watched_thread *thread);
