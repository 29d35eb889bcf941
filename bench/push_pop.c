// push_pop THREADS RANGES PAUSE_US pushes and pops through NVIDIA's headers, and prints the
// nanoseconds that a pair took.
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MOST_THREADS = 64 };

static long each, pause_us;

static void *run(void *nothing)
{
    for (long i = 0; i < each; i++) {
        nvtxRangePushA(i % 2 ? "forward" : "backward");
        if (pause_us)
            usleep((useconds_t)(random() % pause_us));
        nvtxRangePop();
    }
    return nothing;
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int count, char **words)
{
    long thread_count = count == 4 ? strtol(words[1], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > MOST_THREADS)
        return 2;
    each = strtol(words[2], NULL, 10) / thread_count;
    pause_us = strtol(words[3], NULL, 10);
    pthread_t threads[MOST_THREADS];
    nvtxMarkA("begin");
    double start_ns = now_ns();
    for (long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    printf("%.1f\n", (now_ns() - start_ns) / (double)each);
    return 0;
}
