// Tells whether a suspended greenlet waits for one of gevent's queues or events. Their methods are compiled
// by Cython and have no Python frames, so they are found on the value stack of the frame that has called
// them.
#pragma once
#include "record/tasks/task_look.h"

// The greenlet's frames must be in `look->walk`, and there must be one at least.
bool gevent_waits_for_queue_or_event(const struct task_look *look);
