// Tells the recorder (the plait process) how much of each large heap block was ever touched, as it is freed
// or the process ends. The recorder also polls the page map, but too rarely for a block that is filled and
// freed at once. SIGNAL-SAFE.
//
// A table has the blocks' sizes. A block that finds no room in it is left to the recorder.
#pragma once
#include <stdint.h>

void large_blocks_add(uint64_t address, uint64_t size);
// Call this before a block is given back. It does nothing for any other address, and keeps errno.
void large_blocks_report(uint64_t address);
void large_blocks_report_all(void);
// For a fork child, whose blocks are its parent's, and for a new recording.
void large_blocks_forget(void);
