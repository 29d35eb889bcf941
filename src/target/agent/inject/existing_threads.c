#include "target/agent/inject/existing_threads.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/system_call.h"
#include "common/cpython/thread_name.h"
#include "common/wire/pthread_of.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/pages.h"
#include "target/agent/signals/alternate_stack.h"
#include "target/agent/waits/descriptor_name.h"
#include "target/agent/waits/wait_timer.h"

enum { TEXT_ROOM = 16 << 20, LARGEST_STACK = 64 << 20, STATUS_ROOM = 4096, PAGE = 4096, KEPT_PAGES = 256 };

// The names of all threads are reached through the same few dicts, so each page is copied only once.
struct page_copies {
    struct cpython_memory memory;
    uint64_t addresses[KEPT_PAGES];
    char bytes[KEPT_PAGES][PAGE];
};

struct scan {
    char maps[TEXT_ROOM], status[STATUS_ROOM];
    size_t maps_size;
    _Alignas(struct dirent64) char entries[32 << 10];
    struct page_copies copies;
    bool is_first; // this is the first recording, so no thread is known yet
};

static bool read_from_copies(struct cpython_memory *memory, enum cpython_trust trust, uint64_t address,
                             void *out, size_t size)
{
    (void)trust;
    struct page_copies *copies = (struct page_copies *)memory;
    for (size_t piece; size; address += piece, size -= piece, out = (char *)out + piece) {
        uint64_t offset = address % PAGE, page = address - offset;
        size_t place = page / PAGE % KEPT_PAGES;
        if (copies->addresses[place] != page)
            copies->addresses[place] = safe_read_prefix(page, copies->bytes[place], PAGE) == PAGE ? page : 0;
        if (!copies->addresses[place])
            return false;
        piece = MIN(size, PAGE - offset);
        memcpy(out, copies->bytes[place] + offset, piece);
    }
    return true;
}

static void read_text(const char *path, char *out, size_t room)
{
    size_t size = 0;
    long fd = SYSTEM_CALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    for (long more; fd >= 0 && (more = SYSTEM_CALL(SYS_read, fd, out + size, room - 1 - size)) > 0;)
        size += (size_t)more;
    out[size] = '\0';
    if (fd >= 0)
        SYSTEM_CALL(SYS_close, fd);
}

// The start of the mapping that holds `address`, or 0. The lines are sorted, so this is a binary search.
static uint64_t find_mapping_start(const struct scan *scan, uint64_t address)
{
    const char *low = scan->maps, *high = low + scan->maps_size;
    while (low < high) {
        const char *middle = low + (high - low) / 2,
                   *break_before = memrchr(low, '\n', (size_t)(middle - low));
        const char *line = break_before ? break_before + 1 : low;
        char *rest;
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);
        if (address < start)
            high = line;
        else if (address >= end)
            low = strchrnul(middle, '\n') + 1;
        else
            return start;
    }
    return 0;
}

// A stack reaches from its guard page up to the thread's descriptor.
static void find_stack(const struct scan *scan, struct agent_thread *thread)
{
    if (thread->tid == agent.pid) {
        thread_find_first_stack(thread);
        return;
    }
    uint64_t start = find_mapping_start(scan, thread->pthread);
    if (start) {
        thread->stack_high = thread->pthread;
        thread->stack_low = thread->stack_end =
            MAX(start, thread->pthread - MIN(thread->pthread, LARGEST_STACK));
    }
}

// A thread that blocks SIGURG, the sampling signal, gets no timer: it may be waiting for all signals, and
// would be handed ours.
static bool blocks_our_signal(struct scan *scan, pid_t tid)
{
    char path[64];
    stpcpy(descriptor_name_add_number(stpcpy(path, "/proc/self/task/"), (uint64_t)tid), "/status");
    read_text(path, scan->status, sizeof scan->status);
    const char *line = strstr(scan->status, "\nSigBlk:");
    return line && strtoull(line + strlen("\nSigBlk:"), NULL, 16) >> (SIGURG - 1) & 1;
}

static void adopt(struct scan *scan, pid_t tid)
{
    struct agent_thread *thread = scan->is_first ? NULL : thread_with_id(tid);
    uint64_t pthread = pthread_of(tid);
    if (!thread)
        thread = thread_claim();
    if (!thread)
        return;
    if (thread->tid != tid || (pthread && thread->pthread != pthread)) {
        thread_clear(thread);
        thread->tid = tid;
        thread->pthread = pthread;
        find_stack(scan, thread);
    }
    thread->start = (struct wire_thread){.cpu_ns = clock_read_ns(clock_of_thread(tid, CPU_CLOCK_EXACT)),
                                         .run_delay_ns = wait_timer_run_delay_ns(tid)};
    if (python_runtime() && thread->pthread)
        cpython_thread_name(python_runtime(), &scan->copies.memory, thread->pthread, thread->start.name,
                            sizeof thread->start.name);
    thread_announce(thread, tid);
    wait_timer_begin_injected(thread);
    if (thread->waits.slot)
        thread->waits.slot->first_seen_less_busy_ns = thread->has_set_this_thread ? WIRE_SEEN_EARLIER : 0;
    if (tid == gettid())
        return;
    if (!blocks_our_signal(scan, tid))
        thread_start_timer(thread);
    else
        channel_shared()->deaf_threads++;
}

void existing_threads_adopt_all(void)
{
    struct scan *scan = pages_map(sizeof *scan, -1);
    if (!scan)
        return;
    thread_forget_ended();
    read_text("/proc/self/maps", scan->maps, sizeof scan->maps);
    scan->maps_size = strlen(scan->maps);
    scan->copies.memory.read = read_from_copies;
    scan->is_first = agent.recording_number == 1;
    long fd = SYSTEM_CALL(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    // In a pid namespace that has no /proc of its own, those numbers would be another namespace's.
    bool is_ours = fd >= 0 &&
                   SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, "/proc/self", scan->status, STATUS_ROOM - 1) > 0 &&
                   strtol(scan->status, NULL, 10) == agent.pid;
    for (long size;
         is_ours && (size = SYSTEM_CALL(SYS_getdents64, fd, scan->entries, sizeof scan->entries)) > 0;) {
        for (const struct dirent64 *entry = (void *)scan->entries; (const char *)entry < scan->entries + size;
             entry = (const void *)((const char *)entry + entry->d_reclen))
            if (*entry->d_name != '.')
                adopt(scan, (pid_t)strtol(entry->d_name, NULL, 10));
    }
    for (pid_t tid = 1; !is_ours && tid < MAX(2 * gettid(), 1 << 15); tid++)
        if (SYSTEM_CALL(SYS_tgkill, agent.pid, tid, 0) == 0)
            adopt(scan, tid);
    if (fd >= 0)
        SYSTEM_CALL(SYS_close, fd);
    pages_unmap(scan, sizeof *scan);
}

// The recorder may have taken the calling thread out of a system call with ptrace. The thread still has to go
// back into that call, which a signal would end with EINTR, so its first signal is delayed.
void existing_threads_time_caller(void)
{
    struct agent_thread *self = thread_with_id(gettid());
    if (self)
        thread_start_timer_after(self, 2 * MILLISECOND);
}

// No wrapper has timed the call that the thread was blocked in when the agent came. The recorder works out
// when that call ended from the present time less all the time that the thread has been running or runnable.
static void tell_of_first_sight(struct agent_thread *self)
{
    if (!self->waits.slot)
        return;
    int64_t busy_ns = wait_timer_run_delay_ns(self->tid) + clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    self->waits.slot->first_seen_less_busy_ns = clock_now_ns() - busy_ns;
}

struct agent_thread *existing_threads_set_this_thread(ucontext_t *interrupted)
{
    static __thread uint32_t tried_in_recording;
    if (!agent.is_injected_mid_run || (!interrupted && tried_in_recording == agent.recording_number) ||
        !channel_is_open())
        return NULL;
    int target_errno = errno;
    bool is_ours = agent_owns_process();
    struct agent_thread *self = is_ours ? thread_with_id(gettid()) : NULL;
    tried_in_recording = is_ours ? agent.recording_number : tried_in_recording;
    if (self && !atomic_exchange(&self->has_set_this_thread, true)) {
        self->pthread = pthread_self();
        tell_of_first_sight(self);
        wait_timer_begin_injected_self(self);
        thread_watch_exit(self);
        alternate_stack_begin(self, interrupted);
        this_thread = self;
    }
    errno = target_errno;
    return this_thread;
}
