// OpenMP regions whose work is known.
#include <time.h>

int omp_get_thread_num(void);
void even(double seconds);
void uneven(double seconds);

static double cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) static void compute(double seconds)
{
    for (double end = cpu_time() + seconds; cpu_time() < end;)
        for (volatile int i = 0; i < 200000; i++) {
        }
}

void even(double seconds)
{
#pragma omp parallel num_threads(2)
    compute(seconds);
}

void uneven(double seconds)
{
#pragma omp parallel num_threads(2)
    compute(omp_get_thread_num() ? seconds : seconds / 10);
}
