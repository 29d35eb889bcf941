// Floating-point loops, of which the compiler may vectorise only one.
#include "spin.h"

enum { LENGTH = 2048 };
float values[LENGTH], results[LENGTH];

__attribute__((noinline)) static void side_by_side(void)
{
    for (int i = 0; i < LENGTH; i++)
        results[i] = values[i] / (values[i] * values[i] + 3);
}

__attribute__((noinline)) static void one_by_one(void)
{
    float last = 1;
    for (int i = 0; i < LENGTH; i++)
        results[i] = last = values[i] + 1 / (last * last + 3);
}

static void repeat(void (*loop)(void), double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        for (int i = 0; i < 1000; i++)
            loop();
}

void compute(double vector_s, double scalar_s)
{
    repeat(side_by_side, vector_s);
    repeat(one_by_one, scalar_s);
}

void count(double seconds)
{
    spin(seconds);
}
