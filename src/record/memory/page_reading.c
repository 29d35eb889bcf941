#include "record/memory/page_reading.h"

#include <unistd.h>

#include "common/base/numbers.h"
#include "common/base/system_call.h"
#include "common/wire/pagemap_scan.h"

// The page map is read in windows, which begin at a multiple of their size.
enum { WINDOW_GROUPS = 8, WINDOW_PAGES = WINDOW_GROUPS * WIRE_GROUP_PAGES };
// The bits of a page's entry.
enum { PRESENT = 63, SWAPPED = 62, FILE_OR_SHARED_MEMORY = 61, EXCLUSIVE = 56 };

static bool read_entries(const struct page_reader *reader, uint64_t first, uint64_t count, uint64_t *out)
{
    size_t size = count * sizeof *out;
    return pread(reader->pagemap_fd, out, size, (off_t)(first * sizeof *out)) == (ssize_t)size;
}

// The number of the first resident page from `first` on, or `end`. If the kernel cannot tell, it is `first`.
static uint64_t skip_absent_pages(struct page_reader *reader, uint64_t first, uint64_t end)
{
    if (reader->cannot_skip)
        return first;
    uint64_t page_size = (uint64_t)getpagesize();
    struct scan_run run = {0};
    struct scan_request request = {.size = sizeof request,
                                   .start = first * page_size,
                                   .end = end * page_size,
                                   .runs = (uint64_t)&run,
                                   .room = 1,
                                   .most_pages = 1,
                                   .required_kinds = SCAN_PRESENT_PAGE,
                                   .returned_kinds = SCAN_PRESENT_PAGE};
    long found = SYSTEM_CALL(SYS_ioctl, reader->pagemap_fd, SCAN_PAGE_MAP, &request);
    reader->cannot_skip = found < 0;
    if (found < 0)
        return first;
    return found ? run.start / page_size : end;
}

bool page_reader_can_skip(struct page_reader *reader)
{
    skip_absent_pages(reader, 0, 1);
    return !reader->cannot_skip;
}

static bool are_all_known(const struct page_reader *reader, uint64_t first, uint64_t end)
{
    for (uint64_t group = first / WIRE_GROUP_PAGES; group * WIRE_GROUP_PAGES < end; group++)
        if (pages_between(group, first, end) & ~page_groups_resident(reader->known, group))
            return false;
    return true;
}

// The kernel says only how many of them are zero pages, so it must be none.
static bool are_shared_pages_own(struct page_reader *reader, uint64_t first, uint64_t count,
                                 const unsigned char *is_shared)
{
    return reader->shared_pages == SHARED_MAY_BE_OWN && memchr(is_shared, true, count) &&
           !zero_pages_count(&reader->zero_pages, first, count, is_shared) && !reader->zero_pages.cannot_scan;
}

// The pages must lie in one window.
static bool read_window(struct page_reader *reader, uint64_t first, uint64_t end)
{
    uint64_t entries[WINDOW_PAGES], first_group = first / WIRE_GROUP_PAGES;
    if (!read_entries(reader, first, end - first, entries))
        return false;
    uint64_t known[WINDOW_GROUPS], own[WINDOW_GROUPS] = {0}, shared[WINDOW_GROUPS] = {0};
    for (uint64_t i = 0; i < WINDOW_GROUPS; i++)
        known[i] = page_groups_resident(reader->known, first_group + i);
    unsigned char is_shared[WINDOW_PAGES] = {0};
    for (uint64_t page = first; page < end; page++) {
        uint64_t entry = entries[page - first], i = page / WIRE_GROUP_PAGES - first_group;
        uint64_t bit = UINT64_C(1) << page % WIRE_GROUP_PAGES;
        if (known[i] & bit || !(entry >> PRESENT & 1) || entry >> FILE_OR_SHARED_MEMORY & 1)
            continue;
        is_shared[page - first] = !(entry >> EXCLUSIVE & 1);
        (is_shared[page - first] ? shared : own)[i] |= bit;
    }
    bool adds_shared = are_shared_pages_own(reader, first, end - first, is_shared);
    for (uint64_t i = 0; i < WINDOW_GROUPS; i++) {
        uint64_t added = own[i] | (adds_shared ? shared[i] : 0);
        if (added)
            vec_push(&reader->changes->added, {first_group + i, added});
        if (shared[i] && reader->shared_pages == SHARED_ARE_INHERITED)
            vec_push(&reader->changes->inherited, {first_group + i, shared[i]});
    }
    return true;
}

static uint64_t end_of_window(uint64_t page, uint64_t end)
{
    return MIN(round_up(page + 1, WINDOW_PAGES), end);
}

bool page_reader_find_added(struct page_reader *reader, uint64_t first, uint64_t end)
{
    for (uint64_t page = first; page < end; page = end_of_window(page, end)) {
        if (are_all_known(reader, page, end_of_window(page, end)))
            continue;
        page = skip_absent_pages(reader, page, end);
        uint64_t window_end = end_of_window(page, end);
        if (page < end && !are_all_known(reader, page, window_end) && !read_window(reader, page, window_end))
            return false;
    }
    return true;
}

bool page_reader_find_gone(struct page_reader *reader, uint64_t part, uint64_t parts)
{
    vec_each (group, &reader->known->all) {
        bool is_only_inherited = !group->counted && !group->lazily_freed;
        if (group->number % parts != part || (parts == 1 && is_only_inherited))
            continue;
        uint64_t entries[WIRE_GROUP_PAGES], gone = group->resident;
        if (!read_entries(reader, group->number * WIRE_GROUP_PAGES, WIRE_GROUP_PAGES, entries))
            return false;
        for (int page = 0; page < WIRE_GROUP_PAGES; page++)
            if (entries[page] >> PRESENT & 1 || entries[page] >> SWAPPED & 1)
                gone &= ~(UINT64_C(1) << page);
        if (gone)
            vec_push(&reader->changes->gone, {group->number, gone});
    }
    return true;
}

static void forget_between(page_set_vec *sets, uint64_t first, uint64_t end)
{
    vec_each (set, sets)
        set->pages &= ~pages_between(set->group, first, end);
}

void page_changes_forget(struct page_changes *changes, uint64_t first, uint64_t end)
{
    forget_between(&changes->added, first, end);
    forget_between(&changes->inherited, first, end);
    forget_between(&changes->gone, first, end);
}

void page_changes_fini(struct page_changes *changes)
{
    vec_fini(&changes->added);
    vec_fini(&changes->inherited);
    vec_fini(&changes->gone);
}
