// Finds the functions that --range-function names, in each module as it is about to run. They are
// known by their code objects, so one is found however it is decorated or stored. The program's own
// objects are never changed. Not signal-safe.
#pragma once

// For the wrapper of sigaction, which CPython calls once it can take an audit hook. One that is
// added earlier would be freed by another allocator than made it, under PYTHONMALLOC=debug.
void function_search_begin_if_requested(void);
