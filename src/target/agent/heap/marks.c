#include "target/agent/heap/marks.h"

#include "target/agent/core/pages.h"

enum { REGION_SIZE = (1 << MARKS_REGION_BITS) / 64 };

_Atomic uint8_t *_Atomic marks_regions[MARKS_REGIONS];

bool marks_add(uint64_t address)
{
    _Atomic uint8_t *bits = *marks_region(address);
    if (!bits) {
        bits = pages_map(REGION_SIZE, -1);
        if (!bits)
            return false;
        arch_system_call(SYS_madvise, (long)bits, REGION_SIZE, MADV_NOHUGEPAGE, 0, 0, 0);
        // If another thread has mapped the region meanwhile, its bits are used.
        _Atomic uint8_t *existing = NULL;
        if (!atomic_compare_exchange_strong(marks_region(address), &existing, bits)) {
            pages_unmap((void *)bits, REGION_SIZE);
            bits = existing;
        }
    }
    bits[marks_byte(address)] |= marks_bit(address);
    return true;
}

void marks_remove(uint64_t address)
{
    if (marks_have(address))
        (*marks_region(address))[marks_byte(address)] &= (uint8_t)~marks_bit(address);
}
