// Prints what a program can learn about the versions of its libc's calls.
#include <dlfcn.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// As in the Python builds that uv installs.
// NOLINTNEXTLINE(readability-redundant-declaration)
extern int sem_clockwait(sem_t *, clockid_t, const struct timespec *) __attribute__((weak));

#ifdef FIRST_SPAWN
__asm__(".symver posix_spawn, posix_spawn@GLIBC_2.2.5");
__asm__(".symver posix_spawnp, posix_spawnp@GLIBC_2.2.5");
#endif

static void wait_for_semaphore(void)
{
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += deadline.tv_nsec >= 950000000;
    deadline.tv_nsec = (deadline.tv_nsec + 50000000) % 1000000000;
    if (sem_clockwait)
        printf("sem_clockwait: %d\n", sem_clockwait(&semaphore, CLOCK_REALTIME, &deadline));
    else
        printf("sem_timedwait: %d\n", sem_timedwait(&semaphore, &deadline));
}

static void spawn(__typeof__(posix_spawn) *call, char *path)
{
    pid_t pid;
    int failure = call(&pid, path, NULL, NULL, (char *[]){path, NULL}, environ);
    if (!failure)
        waitpid(pid, NULL, 0);
    printf("%s: %s\n", path, strerror(failure));
}

int main(int count, char **names)
{
    for (int i = 1; i < count; i++)
        printf("%s: %s\n", names[i], dlsym(RTLD_DEFAULT, names[i]) ? "found" : "absent");
    wait_for_semaphore();
    spawn(posix_spawn, "./text");
    spawn(posix_spawnp, "./text");
    spawn(posix_spawn, "/bin/true");
}
