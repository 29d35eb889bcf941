// Maps memory for plait's own use inside the profiled program, by raw system calls, so that no wrapper of
// mmap sees it.
#pragma once
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/arch/arch.h"

// Private and zeroed if `fd` is -1, and else shared. NULL on failure. Both keep errno.
static inline void *pages_map(size_t size, int fd)
{
    long flags = MAP_NORESERVE | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK : MAP_SHARED);
    long address = arch_system_call(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE, flags, fd, 0);
    return address < 0 ? NULL : (void *)address;
}

static inline void pages_unmap(void *pages, size_t size)
{
    arch_system_call(SYS_munmap, (long)pages, (long)size, 0, 0, 0, 0);
}
