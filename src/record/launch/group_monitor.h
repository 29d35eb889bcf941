// An idle second process in plait's process group. It does the two things that plait cannot: tell a
// signal to the group from one to plait alone, and wake plait when the program is continued. `ps` shows it as
// "witness".
#pragma once
#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

struct group_monitor {
    pid_t pid; // 0 when there is none
    int fd;
};

// All signals must be blocked, and there must be no other thread. Sets errno on failure.
bool group_monitor_start(struct group_monitor *monitor);
// Whether the monitor got this signal too, which means that it was sent to the whole group.
bool group_monitor_got_it_too(const struct group_monitor *monitor, const struct signalfd_siginfo *info);
// Makes the monitor send plait SIGCONT as soon as `program` is not stopped. 0 ends the watch.
bool group_monitor_watch(const struct group_monitor *monitor, pid_t program);
void group_monitor_stop(struct group_monitor *monitor);
