// The parts of an allocator that maps its own memory, for Python to call.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

enum { HUGE_PAGE = 2 << 20, STEP = 64 << 10 };

// The start is that of a huge page. `advice` says whether to use them.
char *reserve(size_t size, int flags, int advice)
{
    char *arena = mmap(NULL, size + HUGE_PAGE, PROT_NONE, MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
    arena += -(size_t)arena % HUGE_PAGE;
    madvise(arena, size, advice);
    return arena;
}

// Writes to each page, at an even pace that makes it take that much CPU time.
void fill(char *start, size_t size, double seconds)
{
    mprotect(start, size, PROT_READ | PROT_WRITE);
    double began = thread_seconds();
    for (size_t done = 0; done < size; done += STEP) {
        double due = began + seconds * (double)done / (double)size;
        do {
            for (int turn = 0; turn < (seconds > 0 ? 50 : 1); turn++) {
                memset(start + done, turn + 1, STEP);
                __asm__ volatile("" ::: "memory");
            }
        } while (thread_seconds() < due);
    }
}

// A task for own_pool.c. It fills 160 MiB a second, and halfway it takes as large a block from malloc.
void use_memory(double bytes)
{
    static void *volatile kept;
    size_t half = (size_t)bytes / 2;
    char *arena = reserve(2 * half, MAP_PRIVATE, MADV_NOHUGEPAGE);
    fill(arena, half, (double)half / (160 << 20));
    kept = malloc(2 * half);
    (void)kept;
    fill(arena + half, half, (double)half / (160 << 20));
}

void only_read(const volatile char *start, size_t size)
{
    mprotect((void *)start, size, PROT_READ | PROT_WRITE);
    for (size_t done = 0; done < size; done += 4096)
        (void)start[done];
}

int give_back(char *start, size_t size, const char *way)
{
    if (strcmp(way, "munmap") == 0)
        return munmap(start, size);
    if (strcmp(way, "replace") == 0)
        return mmap(start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != start;
    if (strcmp(way, "syscall") == 0)
        return (int)syscall(SYS_madvise, start, size, MADV_DONTNEED);
    return madvise(start, size, strcmp(way, "MADV_FREE") == 0 ? MADV_FREE : MADV_DONTNEED);
}

char *move(char *start, size_t size, char *to)
{
    return mremap(start, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to);
}

// These two are for PyObject_SetArenaAllocator.
void *take_from(char *arena, size_t size)
{
    static size_t used;
    mprotect(arena + used, size, PROT_READ | PROT_WRITE);
    used += size;
    return arena + used - size;
}

void keep(void)
{
}
