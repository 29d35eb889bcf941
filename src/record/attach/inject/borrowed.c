#include "record/attach/inject/borrowed.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/base/system_call.h"
#include "common/wire/inject_start.h"
#include "record/waits/task_state.h"

#define PATIENCE_NS (3 * SECOND)
enum { ROOM = 512 << 10, TEXT_ROOM = 64 << 10, SYSTEM_CALL_STOP = SIGTRAP | 0x80 };

#define BIT_OF(signo) (UINT64_C(1) << ((signo)-1))
#define FAULTS \
    (BIT_OF(SIGSEGV) | BIT_OF(SIGBUS) | BIT_OF(SIGILL) | BIT_OF(SIGFPE) | BIT_OF(SIGTRAP) | BIT_OF(SIGSYS))

static bool write_memory(const struct borrowed *thread, uint64_t address, const void *bytes, size_t size)
{
    return process_vm_writev(thread->halt->tid, &(struct iovec){(void *)bytes, size}, 1,
                             &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

// Fails at the deadline. SIGCHLD is blocked.
static bool wait_for_event(pid_t tid, int64_t deadline_ns, int *status)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    for (pid_t found; (found = waitpid(tid, status, __WALL | WNOHANG)) != tid;) {
        struct timespec timeout = clock_timespec(100 * MILLISECOND);
        *status = 0;
        if (found < 0 || clock_now_ns() > deadline_ns)
            return found < 0;
        sigtimedwait(&stops, NULL, &timeout);
    }
    return true;
}

// Only a stop on the way back to user mode lets the kernel restart the thread's own system call afterwards.
static bool stop_again(struct borrowed *thread)
{
    pid_t tid = thread->halt->tid;
    int status;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    ptrace(PTRACE_CONT, tid, NULL, NULL);
    while (wait_for_event(tid, INT64_MAX, &status) && WIFSTOPPED(status)) {
        if (WSTOPSIG(status) != SYSTEM_CALL_STOP) {
            thread->halt->signal = halt_signal_of(status) ? halt_signal_of(status) : thread->halt->signal;
            return true;
        }
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
        ptrace(PTRACE_CONT, tid, NULL, NULL);
    }
    thread->halt->stage = HALT_FREE;
    return false;
}

static bool waits_for_loader(const struct borrowed *thread)
{
    SCOPED(drop_fd) int proc_fd = proc_open(thread->halt->tid);
    struct task_call call;
    return task_state_read(proc_fd, thread->halt->tid, &call) == TASK_ASLEEP && call.number == SYS_futex &&
           call.arguments[0] >= thread->loader.start && call.arguments[0] < thread->loader.end;
}

static bool is_fault(pid_t tid, int signo)
{
    siginfo_t info;
    return signo && FAULTS & BIT_OF(signo) && ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) == 0 &&
           info.si_code > 0;
}

static bool follow_call(struct borrowed *thread, uint64_t *result, struct error *err)
{
    struct halt *halt = thread->halt;
    struct machine now;
    bool has_only_waited = true; // if so, the call holds no lock, and can be given up
    bool runs_free = false;
    for (int status;;) {
        ptrace(runs_free ? PTRACE_CONT : PTRACE_SYSCALL, halt->tid, NULL, NULL);
        while (!wait_for_event(halt->tid, clock_now_ns() + PATIENCE_NS, &status)) {
            if (has_only_waited && waits_for_loader(thread)) {
                stop_again(thread);
                return error_set(err, "another of its threads stays inside the dynamic loader");
            }
        }
        if (!WIFSTOPPED(status) || !machine_get(halt->tid, &now)) {
            halt->stage = HALT_FREE;
            return error_set(err, "it has ended");
        }
        int signo = halt_signal_of(status);
        if (is_fault(halt->tid, signo))
            return error_set(err, "loading the agent raised a signal (%s), which plait kept from it",
                             strsignal(signo));
        // The called code can raise SIGTRAP with a cue, to say whether its system calls are to be traced from
        // here on.
        uint64_t cue = signo == SIGTRAP ? machine_argument(&now, INJECT_CUE_ARGUMENT) : 0;
        if (cue == INJECT_CUE_RUN_FREE || cue == INJECT_CUE_FOLLOW) {
            runs_free = cue == INJECT_CUE_RUN_FREE;
            continue;
        }
        halt->signal = signo ? signo : halt->signal; // SIGSTOP cannot be blocked, and is passed on afterwards
        if (WSTOPSIG(status) != SYSTEM_CALL_STOP)
            continue;
        struct arch_registers registers = machine_registers(&now);
        if (registers.value[ARCH_PC] == thread->trap + MACHINE_CALL_SIZE &&
            registers.value[ARCH_SP] == thread->stack_top)
            return (machine_leave_function(halt->tid, &now, result) && stop_again(thread)) ||
                   error_set(err, "it has ended");
        has_only_waited &= machine_system_call(halt->tid, &now) == SYS_futex;
    }
}

bool borrowed_call(struct borrowed *thread, uint64_t function, const uint64_t arguments[6], uint64_t *result,
                   struct error *err)
{
    struct machine machine = thread->halt->machine;
    if (thread->is_lost)
        return false;
    if (!machine_enter_function(thread->halt->tid, &machine, function, arguments, thread->stack_top,
                                thread->trap))
        return error_from_errno(err, "cannot set a thread's registers");
    thread->is_lost = !follow_call(thread, result, err);
    return !thread->is_lost;
}

bool borrowed_call_libc(struct borrowed *thread, const char *name, const uint64_t arguments[6],
                        uint64_t *result, struct error *err)
{
    uint64_t function = remote_object_symbol(thread->objects, &thread->libc, name);
    return function ? borrowed_call(thread, function, arguments, result, err)
                    : error_set(err, "its libc has no %s", name);
}

static uint64_t find_trap(struct borrowed *thread)
{
    char code[64];
    uint64_t function = remote_object_symbol(thread->objects, &thread->libc, "getppid");
    size_t size = proc_read_memory(thread->halt->tid, function, code, sizeof code);
    for (size_t at = 0; at + MACHINE_CALL_SIZE <= size; at += MACHINE_CODE_ALIGNMENT)
        if (memcmp(code + at, MACHINE_CALL_INSTRUCTION, MACHINE_CALL_SIZE) == 0)
            return function + at;
    return 0;
}

bool borrowed_begin(struct borrowed *thread, struct halt *halt, struct remote_objects *objects,
                    struct error *err)
{
    const struct remote_object *libc = remote_objects_with(objects, "gnu_get_libc_version"),
                               *loader = remote_objects_with(objects, "_dl_allocate_tls");
    *thread = (struct borrowed){.halt = halt, .objects = objects};
    if (!libc || !loader)
        return error_set(err, "it is not dynamically linked with glibc");
    thread->libc = *libc;
    thread->loader = *loader;
    thread->stack_top =
        (machine_registers(&halt->machine).value[ARCH_SP] - ARCH_RED_ZONE - 16) & ~UINT64_C(15);
    uint64_t all_but_faults = ~FAULTS, room = 0;
    thread->trap = find_trap(thread);
    if (!thread->trap || !machine_get_vectors(halt->tid, &thread->vectors) ||
        ptrace(PTRACE_GETSIGMASK, halt->tid, sizeof thread->mask, &thread->mask) != 0 ||
        ptrace(PTRACE_SETSIGMASK, halt->tid, sizeof all_but_faults, &all_but_faults) != 0)
        return error_set(err, "the kernel does not give all of a thread's state");
    thread->is_changed = true;
    if (!borrowed_call_libc(thread, "__errno_location", (uint64_t[6]){0}, &thread->errno_address, err))
        return false;
    proc_read_memory(halt->tid, thread->errno_address, &thread->its_errno, sizeof thread->its_errno);
    // The thread's own stack may be too small for dlopen.
    if (!borrowed_call_libc(
            thread, "mmap",
            (uint64_t[6]){0, ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX}, &room,
            err))
        return false;
    if ((void *)room == MAP_FAILED)
        return error_set(err, "it can map no more memory");
    thread->room = room;
    thread->stack_top = room + ROOM;
    return true;
}

uint64_t borrowed_put_text(struct borrowed *thread, const char *text)
{
    uint64_t address = thread->room + thread->room_used, size = strlen(text) + 1;
    if (thread->room_used + size <= TEXT_ROOM && write_memory(thread, address, text, size))
        thread->room_used += size;
    return address; // if the copy failed, an empty text is there
}

void borrowed_end(struct borrowed *thread)
{
    struct halt *halt = thread->halt;
    struct error unheard;
    uint64_t result;
    if (!thread->is_changed || halt->stage != HALT_HELD)
        return;
    thread->stack_top =
        (machine_registers(&halt->machine).value[ARCH_SP] - ARCH_RED_ZONE - 16) & ~UINT64_C(15);
    thread->is_lost = false;
    if (thread->room &&
        !borrowed_call_libc(thread, "munmap", (uint64_t[6]){thread->room, ROOM}, &result, &unheard) &&
        halt->stage != HALT_HELD)
        return;
    if (thread->errno_address)
        write_memory(thread, thread->errno_address, &thread->its_errno, sizeof thread->its_errno);
    machine_set_vectors(halt->tid, &thread->vectors);
    machine_set(halt->tid, &halt->machine);
    ptrace(PTRACE_SETSIGMASK, halt->tid, sizeof thread->mask, &thread->mask);
    // A signal that is passed on from this kind of stop would be dropped.
    if (halt->signal)
        SYSTEM_CALL(SYS_tkill, halt->tid, halt->signal);
    halt->signal = 0;
}
