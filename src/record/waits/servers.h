// Recognizes the waits of a server that has nothing to do, by what they are for.
//
// A wait for a listening socket, alone or in a poll with others, is one for clients. A process that holds
// such a socket, and leaves it to its children to wait for it, is their supervisor. plait's library in the
// process usually says whether a socket listens (`wait->listener`). The descriptors that it has not checked
// are in `wait->unasked`. For an epoll, and for a wait that is seen from outside, the kernel's tables answer.
#pragma once
#include "common/base/idmap.h"
#include "common/base/vec.h"
#include "common/wire/waits.h"
#include "store/file/ids.h"

struct process;

// What is known of the waits on one stack.
struct server_verdict {
    uint64_t listener; // the listening socket's inode; 0 while none has been found
    int64_t due_ns, pause_ns;
};

// All zeros at first.
struct servers {
    struct idmap by_stack; // places in `verdicts`, from 1, by process, stack and epoll
    VEC(struct server_verdict) verdicts;
    struct idmap serving;     // by their ids in the result: the processes that have waited for clients
    struct idmap supervisors; // by pid: the id of the latest child that has waited for its socket
};

bool servers_awaits_clients(struct process *process, const struct wire_wait *wait, stack_id stack);
bool servers_is_supervisor(const struct process *process);
void servers_fini(struct servers *servers);
