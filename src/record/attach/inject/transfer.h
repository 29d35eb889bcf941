// Some calls move all of their bytes unless a signal comes, and programs rely on that. A stop cuts them
// short.
#pragma once
#include "record/attach/inject/machine.h"

// If the thread has come back from such a call with a part done, changes `machine` into a call for the rest.
bool transfer_set_up_rest(pid_t tid, struct machine *machine);
