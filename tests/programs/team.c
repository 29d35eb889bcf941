// OpenMP regions whose work is known.

#include "spin.h"

int omp_get_thread_num(void);
void even(double seconds);
void uneven(double seconds);

__attribute__((noinline)) static void compute(double seconds)
{
    spin(seconds);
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
