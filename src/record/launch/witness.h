// An idle second process in plait's process group. It does the two things that plait cannot: tell a
// signal to the group from one to plait alone, and wake plait when the program is continued.
#pragma once
#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

struct witness {
    pid_t pid; // 0 when there is none
    int fd;
};

// All signals must be blocked, and there must be no other thread. Sets errno on failure.
bool witness_start(struct witness *witness);
bool witness_got_it_too(const struct witness *witness, const struct signalfd_siginfo *info);
// Has it send plait SIGCONT as soon as `program` is not stopped. 0 ends the watch.
bool witness_watch(const struct witness *witness, pid_t program);
void witness_dismiss(struct witness *witness);
