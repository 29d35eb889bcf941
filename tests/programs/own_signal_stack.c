// Uses an alternate signal stack of its own in the ways that programs do. Exits 0 if all is as without plait.
#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "spin.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (puts(#condition), exit(1)))

enum { SIZE = 256 << 10, PATTERN = 0x5a, MOST_FRAMES = 32 };

static char *stack;
static volatile int handled;
static void *volatile return_address;
static sigjmp_buf recovery;
static void (*jump)(sigjmp_buf buffer, int value);

void __longjmp_chk(sigjmp_buf buffer, int value);

static void set_new_stack(void)
{
    stack = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIZE}, NULL) == 0);
}

static void check_that_it_runs_on_the_stack(int signo)
{
    (void)signo;
    stack_t found;
    REQUIRE((uintptr_t)&found - (uintptr_t)stack < SIZE);
    REQUIRE(sigaltstack(NULL, &found) == 0 && found.ss_sp == stack && found.ss_flags == SS_ONSTACK);
    handled++;
}

static int backtrace_has(const void *address)
{
    void *frames[MOST_FRAMES];
    for (int count = backtrace(frames, MOST_FRAMES); count-- > 0;)
        if (frames[count] == address)
            return 1;
    return 0;
}

static void on_outer_signal(int signo, siginfo_t *info, void *context)
{
    REQUIRE(info->si_signo == signo && ((ucontext_t *)context)->uc_stack.ss_sp == stack);
    check_that_it_runs_on_the_stack(signo);
    raise(SIGUSR2);
    REQUIRE(handled == 2 && backtrace_has(return_address));
}

__attribute__((noinline)) static void take_nested_signals(void)
{
    return_address = __builtin_return_address(0);
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_sigaction = on_outer_signal, .sa_flags = SA_ONSTACK | SA_SIGINFO},
              NULL);
    sigaction(SIGUSR2,
              &(struct sigaction){.sa_handler = check_that_it_runs_on_the_stack, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
    REQUIRE(handled == 2);

    struct sigaction found;
    sigaction(SIGUSR2, NULL, &found);
    REQUIRE(found.sa_handler == check_that_it_runs_on_the_stack && !(found.sa_flags & SA_SIGINFO));
    REQUIRE(signal(SIGUSR2, SIG_DFL) == check_that_it_runs_on_the_stack);
}

__attribute__((noinline)) static void reuse_and_free_the_stack(void)
{
    memset(stack, PATTERN, SIZE);
    spin(0.1);
    for (int i = 0; i < SIZE; i++)
        REQUIRE(((volatile char *)stack)[i] == PATTERN);
    munmap(stack, SIZE);
    spin(0.1);
}

static void on_fault(int signo)
{
    jmp_buf within_handler;
    if (!setjmp(within_handler))
        longjmp(within_handler, 1);
    check_that_it_runs_on_the_stack(signo);
    jump(recovery, 1);
}

__attribute__((noinline)) static void recover_from_faults(void)
{
    char *forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, NULL);
    handled = 0;
    sigsetjmp(recovery, 1);
    if (handled < 1000)
        *(volatile char *)forbidden = 1;
}

int main(void)
{
    backtrace_has(NULL); // loads the unwinder
    set_new_stack();
    take_nested_signals();
    reuse_and_free_the_stack();
    void (*const jumps[])(sigjmp_buf, int) = {siglongjmp, longjmp, _longjmp, __longjmp_chk};
    for (size_t i = 0; i < sizeof jumps / sizeof *jumps; i++) {
        jump = jumps[i];
        set_new_stack();
        recover_from_faults();
        reuse_and_free_the_stack();
    }

    // From a stack that lies above its target, __longjmp_chk asks the kernel whether a handler is running.
    char in_this_frame[SIZE];
    stack = in_this_frame;
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIZE}, NULL) == 0);
    recover_from_faults();
    return 0;
}
