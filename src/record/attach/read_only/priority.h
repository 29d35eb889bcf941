// Asks the scheduler to run the calling thread as soon as it wakes, even on a CPU that is busy. That suits a
// thread that works for some microseconds at a time.
#pragma once
#include <stdbool.h>

// Needs no permission. Linux heeds it from 6.12; before 6.6 it favours such a thread by itself.
void priority_ask_for_short_turns(void);
// Fails without CAP_SYS_NICE or a limit that allows it.
bool priority_ask_for_real_time(void);
