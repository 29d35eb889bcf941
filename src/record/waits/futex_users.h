// Seen from outside a process, every lock is a futex. The libc functions on the stack say which kind of lock
// it is.
#pragma once
#include "record/core/process.h"

// Judges by the native stack that was unwound last in this process. Returns WIRE_ON_FUTEX if that does not
// say.
enum wire_object futex_users_find(struct process *process);
