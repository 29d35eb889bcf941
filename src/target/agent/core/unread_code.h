// Lets the recorder (the plait process) finish with generated (JIT-compiled) code before the process takes it
// away.
//
// Such code is in no file. The recorder reads its instructions, and the list that its compiler keeps for GDB,
// from the live process when it comes to a sample in it.
#pragma once
#include <stddef.h>

// Waits until the recorder has read every record that points into generated code. `maps` has the whole lines
// of a maps file that are executable. Usually there is no such record, and it returns at once.
void unread_code_wait(const char *maps, size_t size);
