// What pthread_self() gives on another thread, of any process that may be traced. SIGNAL-SAFE.
//
// Each thread tells the kernel where its list of robust mutexes is. That list lies at a fixed offset in
// glibc's `struct pthread`, whose address is what pthread_self() gives.
#pragma once
#include <pthread.h>
#include <stdint.h>

#include "common/base/system_call.h"

static inline uint64_t robust_list_of(pid_t tid)
{
    uint64_t head = 0;
    size_t size;
    SYSTEM_CALL(SYS_get_robust_list, tid, &head, &size);
    return head;
}

// 0 if the thread has not registered its list yet.
static inline uint64_t pthread_of(pid_t tid)
{
    uint64_t head = robust_list_of(tid), ours = head ? robust_list_of(0) : 0;
    return ours ? head - (ours - pthread_self()) : 0;
}
