// Some system calls read or write all of their bytes unless a signal comes, and programs rely on that. A
// ptrace stop cuts them short, so the rest has to be transferred before the thread is let go.
#pragma once
#include "record/attach/inject/machine.h"

// If the thread has come back from such a call with a part done, changes its registers in `machine` into a
// call for the rest.
bool transfer_set_up_rest(pid_t tid, struct machine *machine);
