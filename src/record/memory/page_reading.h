// Reads /proc/PID/pagemap, to find out how the resident pages of a process's arenas differ from those that
// are known. Its cost follows the pages that may have changed, and not the size of the arenas: stretches that
// are known to be full are passed over, and from Linux 6.7 so are empty ones.
#pragma once
#include "common/wire/zero_pages.h"
#include "record/memory/page_groups.h"

// What a reading has found.
struct page_changes {
    page_set_vec added;     // written to, and not known; in the order of their addresses
    page_set_vec inherited; // not known either, and shared with the parent of a fork
    page_set_vec gone;      // known, and neither resident nor swapped out
};

// What a page is that is resident, but not the process's alone. It may always be the kernel's zero page.
enum shared_pages {
    SHARED_ARE_ZERO,      // the process has never forked
    SHARED_MAY_BE_OWN,    // it may have written to the page, and forked since
    SHARED_ARE_INHERITED, // it has only just been forked
};

struct page_reader {
    int pagemap_fd;
    struct zero_pages zero_pages;
    enum shared_pages shared_pages;
    const struct page_groups *known;
    struct page_changes *changes;
    bool cannot_skip; // the kernel is too old to pass over empty stretches
};

// Both fail if the process has gone, or may not be read.

// Looks for new pages among those with the numbers from `first` to before `end`. Call it in their order.
bool page_reader_find_added(struct page_reader *reader, uint64_t first, uint64_t end);
// Checks the known pages in one of `parts` equal parts of them. A check of all at once leaves out inherited
// pages, or a child that only goes on to exec would have to wait for it.
bool page_reader_find_gone(struct page_reader *reader, uint64_t part, uint64_t parts);
// Whether the kernel can pass over empty stretches.
bool page_reader_can_skip(struct page_reader *reader);

// Forgets what was found about the pages from `first` to before `end`, since they have changed again.
void page_changes_forget(struct page_changes *changes, uint64_t first, uint64_t end);
// Leaves it empty.
void page_changes_fini(struct page_changes *changes);
