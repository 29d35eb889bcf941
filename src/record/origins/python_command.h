// Finds the program that a process was given with `python -c`, and tells who wrote it. A "bootstrap" is one
// with which a library, such as multiprocessing, starts a worker.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// All zeros if the process has no such program.
struct python_command {
    const char *text; // among the arguments
    bool is_bootstrap;
    uint64_t identity; // differs between processes whose code in "<string>" may have different authors
};

// `arguments` has `size` bytes and then a NUL. Each argument ends in a NUL, and the first is the executable.
struct python_command python_command_find(const char *arguments, size_t size, bool is_started_by_python);
