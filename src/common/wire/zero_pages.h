// Counts the pages of a process that take no memory although they seem to. A page that was only read maps the
// kernel's shared page of zeros, or its huge one. It takes no memory, yet the page map and mincore both call
// it resident. Nor does the page map tell it from a page that is shared after a fork, so this asks the kernel
// in other ways. It is used both inside the profiled program and from outside. SIGNAL-SAFE.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct zero_pages {
    pid_t pid;                          // 0 for the caller
    int pagemap_fd;                     // the caller's own is opened only if it is needed
    bool cannot_ask_nodes, cannot_scan; // move_pages, or PAGEMAP_SCAN, does not work here
};

struct zero_pages zero_pages_of_process(pid_t pid, int pagemap_fd);
struct zero_pages zero_pages_of_self(void);
// Counts the zero pages among `count` pages from the page number `first` on. The lowest bit of each byte says
// whether a page is resident. Returns 0 if the kernel will not say.
uint64_t zero_pages_count(struct zero_pages *pages, uint64_t first, uint64_t count,
                          const unsigned char *is_resident);
void zero_pages_fini(struct zero_pages *pages);
