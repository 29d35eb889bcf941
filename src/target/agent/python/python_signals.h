// Keeps a sample from delaying the program's Python signal handlers.
//
// A perf event can raise its signal just as the main thread is switched out. While that signal is pending,
// the kernel gives the process's other signals to other threads. Python 3.9 to 3.12 overlook a signal that
// another thread has caught, until the main thread next takes the GIL, and a busy one may never do that.
#pragma once

// Not signal-safe.
void python_signals_start(void);

// Has the interpreter look for caught signals, as its own handler does. Call it on a thread that holds the
// GIL, after python_take_stack. SIGNAL-SAFE.
void python_signals_recheck(void);
