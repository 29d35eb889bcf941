// Installs the seccomp filter that its argument names, and works before and after that.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define ANSWER(call, verdict) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, verdict)

__attribute__((noinline)) static void before(void)
{
    spin(0.1);
}

__attribute__((noinline)) static void *after(void *unused)
{
    for (int i = 0; i < 10; i++) {
        spin(0.01);
        usleep(1000);
    }
    return unused;
}

int main(int count, char **arguments)
{
    const char *kind = count > 1 ? arguments[1] : "";
    before();
    if (strcmp(kind, "strict") == 0) {
        long failed = prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_STRICT);
        count_to(100000000);
        syscall(SYS_exit, failed || write(STDOUT_FILENO, "\n", 1) != 1);
    }

    unsigned verdict = strcmp(kind, "refusing") == 0 ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_KILL_PROCESS;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ANSWER(SYS_reboot, SECCOMP_RET_KILL_PROCESS),
        ANSWER(SYS_process_vm_readv, verdict),
        ANSWER(SYS_getrusage, verdict),
        ANSWER(SYS_sigaltstack, strcmp(kind, "refusing") == 0 ? SECCOMP_RET_ALLOW : verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    pthread_t earlier, later;
    // On one CPU, the thread is likely to start only once the filter is there.
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET((size_t)sched_getcpu(), &one_cpu);
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    pthread_create(&earlier, NULL, after, NULL);
    pthread_setschedparam(earlier, SCHED_BATCH, &(struct sched_param){0});
    prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
    // As libseccomp probes.
    syscall(SYS_seccomp, (long)SECCOMP_SET_MODE_STRICT, 1L, NULL);
    syscall(SYS_seccomp, (long)SECCOMP_SET_MODE_FILTER, 0L, NULL);
    if (strcmp(kind, "all-threads") == 0
            ? syscall(SYS_seccomp, (long)SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter)
            : prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter))
        return 1;

    after(NULL);
    pthread_create(&later, NULL, after, NULL);
    pthread_join(earlier, NULL);
    pthread_join(later, NULL);
    if (fork() == 0)
        execlp("true", "true", NULL);
    int status = 1;
    wait(&status);
    return status != 0;
}
