// Names a socket of another process by its peer, from the kernel's tables for its network namespace.
#pragma once
#include "common/base/buffer.h"
#include "common/base/idmap.h"

struct socket_names {
    struct idmap by_inode;  // the name's offset in `names`, plus 1
    struct idmap listening; // by inode
    buffer names;
    int64_t due_ns; // the tables can be huge, so reading them gets a small share of the time
};

// For the text of a link in /proc/PID/fd. 0 unless that is a socket's.
uint64_t socket_names_inode(const char *link);
bool socket_names_is_listening(struct socket_names *names, int proc_fd, uint64_t inode);
// "" if it is not known. The text lasts until the next call.
const char *socket_names_find(struct socket_names *names, int proc_fd, uint64_t inode);
void socket_names_fini(struct socket_names *names);
