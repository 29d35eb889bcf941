// With -DLIBRARY, a library that gives libc's names to functions of its own. Without, a program that is
// linked to it, and exits 0 if each call arrives whole. The headers that it includes leave these names free.
#undef _GNU_SOURCE
#define _POSIX_C_SOURCE 200112L
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (puts(#condition), exit(1)))

enum { SUCCESS = 1 }; // as in tinycthread; to glibc it means busy

int getline(char *line, int room, long unused);
int mtx_lock(int *depth), mtx_trylock(int *depth), thrd_create(int *started), kill(int *lives);
double tee(int a, int b, int c, int d, int e, int f, int g, int h, int i, double x, double y);
double splice(int count, ...);

#ifdef LIBRARY
int getline(char *line, int room, long unused)
{
    return snprintf(line, (size_t)room, "%ld", unused);
}

int mtx_lock(int *depth)
{
    ++*depth;
    return SUCCESS;
}

int mtx_trylock(int *depth)
{
    return mtx_lock(depth);
}

int thrd_create(int *started)
{
    *started = 1;
    return SUCCESS;
}

int kill(int *lives)
{
    return --*lives;
}

double tee(int a, int b, int c, int d, int e, int f, int g, int h, int i, double x, double y)
{
    return (a + b + c + d + e + f + g + h + i) * x + y;
}

double splice(int count, ...)
{
    va_list terms;
    va_start(terms, count);
    double sum = 0;
    while (count--)
        sum += va_arg(terms, double);
    va_end(terms);
    return sum;
}

// This runs before plait's agent has started.
__attribute__((constructor)) static void call_early(void)
{
    REQUIRE(tee(1, 2, 3, 4, 5, 6, 7, 8, 9, 0.5, 0.25) == 22.75);
}
#else
int main(void)
{
    char line[8];
    int depth = 0, started = 0, lives = 9;
    REQUIRE(getline(line, sizeof line, 7) == 1 && line[0] == '7');
    REQUIRE(mtx_lock(&depth) == SUCCESS && depth == 1);
    REQUIRE(thrd_create(&started) == SUCCESS && started);
    REQUIRE(kill(&lives) == 8);
    REQUIRE(tee(1, 2, 3, 4, 5, 6, 7, 8, 9, 0.5, 0.25) == 22.75);
    REQUIRE(splice(2, 0.5, 0.25) == 0.75);
    puts("whole");
    return 0;
}
#endif
