// Decides what a process is called. That is the title that it has written over its command line, as
// setproctitle does; or else the kernel name that it has set with prctl; or else the file name of its
// program.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "common/wire/title.h"

struct process;

// All zeros at first.
struct process_naming {
    const char *arguments; // as the process started. Each ends in a NUL
    size_t arguments_size;
    const char *first_name;                        // in the first of them
    char first_kernel_name[WIRE_KERNEL_NAME_ROOM]; // empty if plait did not see the process start
    int64_t polled_at_cpu_ns;
    uint32_t changes;
};

// Sets the first name. `arguments` has a NUL after its `size` bytes, and must last as long as the process.
void process_name_begin(struct process *process, const char *arguments, size_t size);
// Takes a report from the agent or the watcher.
void process_name_take(struct process *process, struct wire_title *title);
// Reads the title from /proc, if the process has run since the last time.
void process_name_poll(struct process *process);

// The kernel keeps 15 bytes of a name. If those end inside a URL, a password in it could no longer be
// recognised and masked, so this drops the rest of the URL.
void kernel_name_drop_cut_url(char name[WIRE_KERNEL_NAME_ROOM]);
