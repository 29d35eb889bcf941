// The ioctl PAGEMAP_SCAN of /proc/PID/pagemap, which finds runs of pages of some kind without a look at each
// absent page. It came with Linux 6.7, and older headers lack it.
#pragma once
#include <stdint.h>
#include <sys/ioctl.h>

struct scan_request {
    uint64_t size, flags, start, end, walk_end, runs, room, most_pages;
    uint64_t inverted_kinds, required_kinds, any_of_kinds, returned_kinds;
};

struct scan_run {
    uint64_t start, end, kinds;
};

#define SCAN_PAGE_MAP _IOWR('f', 16, struct scan_request)
enum { SCAN_PRESENT_PAGE = 1 << 3, SCAN_ZERO_PAGE = 1 << 5 };
