// From outside, every lock is a futex. The calls that led to it say which kind.
#pragma once
#include "record/core/process.h"

// For the native stack that was unwound last.
enum wire_object futex_users_find(struct process *process);
