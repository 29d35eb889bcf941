// Finds the functions that the option --range-function names, whose calls are to be timed, in each module as
// it is about to run. They are known by their code objects, so one is found however it is decorated or
// stored. The program's own objects are never changed. Not signal-safe.
#pragma once

// Adds the audit hook that sees each module. The wrapper of sigaction calls this, because CPython sets its
// signal actions once it has chosen its allocators. Under PYTHONMALLOC=debug, a hook that was added earlier
// would be freed by the wrong allocator.
void function_search_begin_if_requested(void);
