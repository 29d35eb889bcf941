// Finds a listening socket among what a call has waited for, which makes that a server's wait for clients.
// Each gives the socket's inode, or 0, and keeps errno. SIGNAL-SAFE.
#pragma once
#include <poll.h>
#include <stddef.h>
#include <stdint.h>

uint64_t listening_socket(int fd);
uint64_t listening_in_list(const struct pollfd *list, size_t count);
// `set` has a bit for each of `count` descriptors.
uint64_t listening_in_set(const unsigned char *set, size_t count);
