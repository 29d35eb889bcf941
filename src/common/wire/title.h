// What a process is called now, as `ps` would show it. A program can overwrite its command line with a
// "title", as setproctitle does, and set its "kernel name" with prctl. SIGNAL-SAFE.
#pragma once
#include <stdbool.h>

enum { WIRE_KERNEL_NAME_ROOM = 16 };

// Each text ends at its first NUL. In a record from the program, that may be missing.
struct wire_title {
    char kernel_name[WIRE_KERNEL_NAME_ROOM]; // of the main thread
    char first_word[496];                    // of the command line; a title is one word, even with spaces
};

// `proc_fd` is the process's folder in /proc. Fails for a process that is ending, or in the middle of an
// exec.
bool wire_title_read(int proc_fd, struct wire_title *out);
// The same for the calling process.
bool wire_title_read_own(struct wire_title *out);
