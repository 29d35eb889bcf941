// Deals with the limits that `ulimit` sets on plait itself. It has the same limits as the program, but needs
// some descriptors and address space for every process and library of that program.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// Raises the soft limits to the hard ones, and makes plait use less address space if that is limited. A
// program that plait starts later would inherit the raised limits.
void limits_raise(void);
// UINT64_MAX if there is no limit.
uint64_t limits_address_space(void);
// Whether to close this new descriptor soon, because so few are left that opening a file could fail.
bool limits_descriptor_is_scarce(int fd);

// Any thread may call these two. The first takes the errno of a call that failed.
void limits_note_failure(int failure);
// Which limit has made such a call fail, as "open files (`ulimit -n`)"; or NULL.
const char *limits_reached(void);
