// Wraps mmap and its relatives. Anonymous mappings are always recorded, unless an allocator makes them for
// its blocks.
//
// tracking_begin marks the thread as being inside an allocator, so that nested calls are not counted twice.
// It returns the thread's count of the bytes until its next sampled allocation, which each wrapper puts back.
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/system_call.h"
#include "target/agent/core/libc.h"
#include "target/agent/heap/allocators.h"
#include "target/agent/heap/arena_calls.h"
#include "target/agent/heap/python_objects.h"
#include "target/agent/heap/tracking.h"
#include "target/agent/python/python.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif
#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

// The real functions. Until the agent (plait's library in the profiled program) starts, raw system calls
// stand in for them, since dlsym might call the allocator that is calling us.
static struct {
    __typeof__(mmap) *mmap;
    __typeof__(munmap) *munmap;
    __typeof__(mremap) *mremap;
    __typeof__(madvise) *madvise;
} next;
static struct loaded allocator_image;
static uint64_t page_size;

void mapping_calls_start(const void *allocator)
{
    allocator_image = loaded_find(allocator);
    page_size = (uint64_t)getpagesize();
    next.mmap = (__typeof__(next.mmap))libc_find_next("mmap", NULL);
    next.munmap = (__typeof__(next.munmap))libc_find_next("munmap", NULL);
    next.mremap = (__typeof__(next.mremap))libc_find_next("mremap", NULL);
    next.madvise = (__typeof__(next.madvise))libc_find_next("madvise", NULL);
}

// The arenas that CPython maps before its object allocator is hooked count as an allocator's, since the
// objects in them are recorded one by one later.
static bool is_for_allocator(const void *caller, uint64_t left)
{
    if (tracking_is_nested(left) || loaded_holds(&allocator_image, (uint64_t)caller))
        return true;
    return python_has_code_at((uint64_t)caller) && !python_objects_are_hooked();
}

// Whether munmap is going to accept these arguments, since the free is reported before the call. The kernel
// refuses others only if the process would get too many mappings.
static bool is_mappable(const void *address, size_t size)
{
    return page_size && (uint64_t)address % page_size == 0 && size && size < UINT64_C(1) << 47;
}

// An allocator reserves its arenas with PROT_NONE or MAP_NORESERVE, since it asks for more than it may ever
// use.
static enum wire_source source_of(int access, int flags)
{
    if (flags & MAP_STACK)
        return WIRE_FROM_RESERVATION;
    if (access != PROT_NONE && !(flags & MAP_NORESERVE))
        return WIRE_FROM_MAPPING;
    return (flags & MAP_TYPE) == MAP_PRIVATE ? WIRE_FROM_ARENA : WIRE_FROM_RESERVATION;
}

static void note_mapping(void *address, size_t size, enum wire_source source)
{
    if (source == WIRE_FROM_ARENA && tracking_is_recording())
        arena_calls_add((uint64_t)address, size);
    tracking_note_mapping(address, size, source);
}

static void *map(const void *caller, void *hint, size_t size, int access, int flags, int fd, off_t offset)
{
    uint64_t left = tracking_begin();
    if (flags & MAP_FIXED && !tracking_is_nested(left) && is_mappable(hint, size))
        arena_calls_before_unmap((uint64_t)hint, size);
    void *address = next.mmap ? next.mmap(hint, size, access, flags, fd, offset)
                              : (void *)SYSTEM_CALL(SYS_mmap, hint, size, access, flags, fd, offset);
    if (address != MAP_FAILED && flags & MAP_ANONYMOUS && !is_for_allocator(caller, left))
        note_mapping(address, size, source_of(access, flags));
    else if (address != MAP_FAILED && flags & MAP_FIXED)
        tracking_note_free(WIRE_UNMAPPED, address, size);
    tracking_countdown.left = left;
    return address;
}

WRAPPER void *mmap(void *hint, size_t size, int access, int flags, int fd, off_t offset)
{
    return map(__builtin_return_address(0), hint, size, access, flags, fd, offset);
}

WRAPPER void *mmap64(void *hint, size_t size, int access, int flags, int fd, off64_t offset)
{
    return map(__builtin_return_address(0), hint, size, access, flags, fd, offset);
}

WRAPPER int munmap(void *address, size_t size)
{
    if (is_mappable(address, size)) {
        arena_calls_before_unmap((uint64_t)address, size);
        tracking_note_free(WIRE_UNMAPPED, address, size);
    }
    return next.munmap ? next.munmap(address, size) : (int)SYSTEM_CALL(SYS_munmap, address, size);
}

WRAPPER void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *hint = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);

    uint64_t left = tracking_begin();
    bool is_followed = !tracking_is_nested(left) && is_mappable(old, old_size);
    if (is_followed) {
        arena_calls_before_unmap((uint64_t)old, old_size);
        tracking_note_free(WIRE_MOVING_MAPPING, old, old_size);
    }
    void *address = next.mremap ? next.mremap(old, old_size, size, flags, hint)
                                : (void *)SYSTEM_CALL(SYS_mremap, old, old_size, size, flags, hint);
    if (is_followed && address != MAP_FAILED && arena_calls_may_overlap((uint64_t)old, old_size))
        arena_calls_add((uint64_t)address, size);
    if (is_followed && address != MAP_FAILED)
        tracking_note_mapping(address, size, WIRE_FROM_REMAPPING);
    if (is_followed)
        tracking_note_free(address == MAP_FAILED ? WIRE_NOT_MOVED : WIRE_MOVED, old, old_size);
    tracking_countdown.left = left;
    return address;
}

static int advise(void *address, size_t size, int advice)
{
    return next.madvise ? next.madvise(address, size, advice)
                        : (int)SYSTEM_CALL(SYS_madvise, address, size, advice);
}

// The release is reported after the call. Until that returns, the allocator cannot hand the pages out again.
WRAPPER int madvise(void *address, size_t size, int advice)
{
    bool discards = advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED;
    if ((!discards && advice != MADV_FREE) || !is_mappable(address, size))
        return advise(address, size, advice);
    uint64_t resident_pages = arena_calls_before_release((uint64_t)address, size);
    int result = advise(address, size, advice);
    enum wire_release_kind kind = discards ? WIRE_PAGES_DISCARDED : WIRE_PAGES_LAZILY_FREED;
    arena_calls_after_release(result == 0 ? kind : WIRE_PAGES_KEPT, (uint64_t)address, size, resident_pages);
    return result;
}
