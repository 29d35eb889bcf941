// push_pop THREADS RANGES PAUSE_US pushes and pops through NVIDIA's headers. It prints the nanoseconds
// that a pair took on the first thread: in the median batch, and on average.
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MOST_THREADS = 64, BATCHES = 500 };

static long batch_size, pause_us;
static double pair_ns[MOST_THREADS][BATCHES];

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void *run(void *times)
{
    for (int batch = 0; batch < BATCHES; batch++) {
        double start_ns = now_ns();
        for (long i = 0; i < batch_size; i++) {
            nvtxRangePushA(i % 2 ? "forward" : "backward");
            if (pause_us)
                usleep((useconds_t)(random() % pause_us));
            nvtxRangePop();
        }
        ((double *)times)[batch] = (now_ns() - start_ns) / (double)batch_size;
    }
    return NULL;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

int main(int count, char **words)
{
    long thread_count = count == 4 ? strtol(words[1], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > MOST_THREADS)
        return 2;
    batch_size = strtol(words[2], NULL, 10) / thread_count / BATCHES;
    pause_us = strtol(words[3], NULL, 10);
    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, run, pair_ns[i]);
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    double sum_ns = 0;
    for (int batch = 0; batch < BATCHES; batch++)
        sum_ns += pair_ns[0][batch];
    qsort(pair_ns[0], BATCHES, sizeof **pair_ns, compare);
    printf("%.1f %.1f\n", pair_ns[0][BATCHES / 2], sum_ns / BATCHES);
    return 0;
}
