// Two small awaitables. Turns(iterator, range) passes everything on to a generator, and tells plait
// when that runs, so that its range holds its own samples and not its consumer's.
#pragma once
#include "annotate/annotate.h"

// The other one gives `value` at once.
PyObject *turns_ready(PyObject *value);
