// Reads the name that Python has for a thread, without calling the interpreter. SIGNAL-SAFE.
#pragma once
#include "common/cpython/runtime.h"

// The name of the threading.Thread of the thread for which pthread_self() gives `pthread`: UTF-8, ended by
// a zero, and cut between two characters if `room` is short. Without one, `name` is left as it is.
bool cpython_thread_name(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                         uint64_t pthread, char *name, size_t room);

// The same, for the Thread at this address.
bool cpython_name_of_thread_object(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                                   uint64_t thread, char *name, size_t room);

// Whether `thread`, which once was the address of the Thread object of `pthread`, still is. Python forgets a
// Thread just before its thread ends, and frees it unless the program keeps it.
bool cpython_thread_object_lives(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                                 uint64_t thread, uint64_t pthread);
