// Says what a descriptor stands for: a path, or a socket's peer. SIGNAL-SAFE.
#pragma once
#include "common/wire/waits.h"

// Writes the description to `name`, which is all zeros. Returns a number that identifies the open file in
// every process, or 0.
uint64_t descriptor_name(int fd, char name[WIRE_WAIT_NAME]);
// The same identity, but 0 unless it is a pipe or a Unix socket.
uint64_t descriptor_name_of_pipe(int fd);
// Appends it in decimal, without a NUL, and returns the end.
char *descriptor_name_add_number(char *out, uint64_t number);
