// What a round of looks at a watched thread says of its waits and of the GIL.
//
// The scheduler's clocks say exactly how long a thread has slept. A look that finds it asleep gives its stack
// the time asleep that no wait has yet. So the total is exact, and only its division among stacks is an
// estimate.
#pragma once
#include "attach/watched.h"

enum look { LOOK_NOTHING_NEW, LOOK_NEW_WAIT, LOOK_PUT_OFF };

// `is_old`: what it has used so far belongs to no sample.
void looks_begin_thread(struct watched *process, struct watched_thread *thread, bool is_old);
// Without `may_copy` a new wait is put off.
enum look looks_at_thread(struct watched *process, struct watched_thread *thread, bool may_copy);
// For a thread that is known to be still asleep.
void looks_pass_over(struct watched *process, struct watched_thread *thread, int64_t now_ns);
void looks_end_thread(struct watched *process, struct watched_thread *thread, bool lives_on);
void looks_free_thread(struct watched_thread *thread);
