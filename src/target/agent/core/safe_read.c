#include "target/agent/core/safe_read.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/base/numbers.h"
#include "common/base/system_call.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/mappings.h"

#define PAGE UINT64_C(4096) // the smallest that either architecture has

static bool can_probe;
static atomic_bool kernel_copy_forbidden;

// Probes a page by passing it to sigprocmask as the signal set. The kernel fetches the set before it rejects
// the invalid operation, so EINVAL means readable, and nothing changes.
static bool is_readable(uint64_t page)
{
    return SYSTEM_CALL(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) != 0 && errno == EINVAL;
}

void safe_read_prepare(void)
{
    can_probe = !is_readable(sizeof(uint64_t)) && is_readable((uint64_t)&can_probe);
}

size_t safe_read_prefix(uint64_t address, void *out, size_t size)
{
    if (address < PAGE || address + size < address)
        return 0;
    if (!kernel_copy_forbidden) {
        struct iovec to = {out, size}, from = {(void *)address, size};
        long copied = SYSTEM_CALL(SYS_process_vm_readv, gettid(), &to, 1, &from, 1, 0);
        if (copied >= 0 || (errno != EPERM && errno != ENOSYS && errno != EACCES))
            return (size_t)MAX(copied, 0);
        kernel_copy_forbidden = true;
    }
    size_t copied = 0;
    while (copied < size && can_probe && is_readable((address + copied) & -PAGE)) {
        size_t piece = MIN(size - copied, PAGE - (address + copied) % PAGE);
        memcpy((char *)out + copied, (const void *)(address + copied), piece);
        copied += piece;
    }
    return copied;
}

static bool probe(struct safe_reader *reader, uint64_t address, size_t size)
{
    if (address < PAGE || address + size < address)
        return false;
    for (uint64_t page = address & -PAGE; page < address + size; page += PAGE) {
        uint64_t *known = &reader->probed[page / PAGE % SAFE_READ_PAGES];
        if (*known != page && !is_readable(page))
            return false;
        *known = page;
    }
    return true;
}

static bool read_safely(struct cpython_memory *memory, enum cpython_trust trust, uint64_t address, void *out,
                        size_t size)
{
    struct safe_reader *reader = (struct safe_reader *)memory;
    if (trust == CPYTHON_SHARED || !reader->finalizing || mappings_are_changing() ||
        atomic_load_explicit(reader->finalizing, memory_order_relaxed))
        return safe_read_prefix(address, out, size) == size;
    if (trust != CPYTHON_LIVE && !probe(reader, address, size))
        return false;
    memcpy(out, (const void *)address, size);
    return true;
}

void safe_reader_begin(struct safe_reader *reader, uint64_t finalizing_address)
{
    memset(reader, 0, sizeof *reader);
    reader->memory.read = read_safely;
    if (can_probe && probe(reader, finalizing_address, sizeof(uint64_t)))
        reader->finalizing = (const _Atomic uint64_t *)finalizing_address;
}
