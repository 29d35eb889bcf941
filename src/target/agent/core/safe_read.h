// Reads this process's memory at addresses that may be invalid, without a fault handler: programs replace
// those, and some need SIGSEGV for themselves.
//
// Copying through the kernel is always safe, and costs about 2 us. Memory that nothing can unmap
// during the handler is read directly instead, after one cheap system call has probed its page.
//
// Each read states its `cpython_trust`: CPYTHON_SHARED memory may be freed by another thread at any moment,
// CPYTHON_OWN memory may be invalid but cannot go away, and CPYTHON_LIVE memory is known to be readable.
#pragma once
#include <stdatomic.h>

#include "common/cpython/memory.h"

enum { SAFE_READ_PAGES = 64 };

// Serves one sample on one thread.
struct safe_reader {
    struct cpython_memory memory;       // the read callback that the walker of Python frames uses
    const _Atomic uint64_t *finalizing; // while this is set, the runtime frees other threads' frames
    uint64_t probed[SAFE_READ_PAGES];   // a cache of the pages that were found readable
};

// Finds out which ways the kernel permits.
void safe_read_prepare(void);

// `finalizing_address` is that of CPython's flag for its shutdown. With 0, every read goes through the
// kernel.
void safe_reader_begin(struct safe_reader *reader, uint64_t finalizing_address);

// Copies up to `size` bytes, and returns how many there were before the first unreadable page.
size_t safe_read_prefix(uint64_t address, void *out, size_t size);
