// What the agent (plait's library inside the profiled program) tells the recorder (the plait process that
// writes the result) about *arenas*: the address space that a library's own allocator has reserved. Their
// pages are counted as they are touched, which record/memory/arenas.h explains.
//
// An arena is announced as an allocation (heap.h), and so is its end. These records are about its pages.
#pragma once
#include <stdint.h>

// Pages are handled in groups that begin at a multiple of this, so that a word has a bit for each.
enum { WIRE_GROUP_PAGES = 64, WIRE_GROUPS_IN_A_RECORD = 8 };

// The record WIRE_RESIDENT_PAGES comes before a call that may give pages back to the kernel. It has those
// that are resident, since the recorder may not have seen them yet.
struct wire_resident_pages {
    uint64_t first_group; // its first page's number, divided by WIRE_GROUP_PAGES
    uint64_t pages[WIRE_GROUPS_IN_A_RECORD];
};

enum wire_release_kind {
    WIRE_PAGES_KEPT,         // the call has failed, or is one that another record tells of
    WIRE_PAGES_DISCARDED,    // MADV_DONTNEED
    WIRE_PAGES_LAZILY_FREED, // MADV_FREE
};

// The record WIRE_PAGES_RELEASED follows those, and says what became of the pages.
struct wire_pages_released {
    uint64_t ticks, address, size;
    uint64_t resident_pages; // how many those records had
    uint32_t release_kind;
};

enum wire_occasion {
    WIRE_BEFORE_RESUME,   // a pause ends, in which no samples were taken
    WIRE_BEFORE_LEAVING,  // the process is about to exit or exec
    WIRE_BEFORE_TEARDOWN, // the interpreter shuts down, and what it frees stays live
};

// The record WIRE_READ_ARENAS asks for a reading of all arenas, for which the thread waits.
struct wire_read_arenas {
    int64_t time_ns;
    uint32_t occasion;
};
