// Recognises the signal handler of Go's runtime, which has its own uses for SIGURG.
#pragma once
#include <signal.h>
#include <stdbool.h>

// Takes the loader's lock, but only for an action that is set up the way that Go sets up its own.
bool go_runtime_owns(const struct sigaction *action);
