// Remembers which pages of a process's arenas are resident, and the cohort (see slice_sums.h) that each is
// counted in. Pages are kept in groups of 64, so that a set of them is one word. Only groups with a resident
// page are stored. All zeros is an empty table.
#pragma once
#include <stdbool.h>

#include "common/base/idmap.h"
#include "common/base/vec.h"
#include "common/wire/arenas.h"

#define ALL_PAGES UINT64_MAX

// Some pages of one group.
struct page_set {
    uint64_t group; // the number of its first page, divided by WIRE_GROUP_PAGES
    uint64_t pages; // a bit for each
};
typedef VEC(struct page_set) page_set_vec;

// A resident page is counted in a cohort, or has been freed lazily, or is neither: then a forked child has it
// from its parent.
struct page_group {
    uint64_t number;
    uint64_t resident, counted, lazily_freed; // a bit for each page
    uint32_t *cohorts;                        // of the counted pages; NULL until there is one
};

struct page_groups {
    VEC(struct page_group) all;
    struct idmap by_number; // the position in `all`, from 1
};

// A pointer to a group is valid until a group is added or removed.

// NULL if none of its pages is resident.
struct page_group *page_groups_find(const struct page_groups *groups, uint64_t number);
// The group's resident pages.
uint64_t page_groups_resident(const struct page_groups *groups, uint64_t number);
// Adds the group if it is new.
struct page_group *page_groups_add(struct page_groups *groups, uint64_t number);
void page_groups_remove(struct page_groups *groups, struct page_group *group);
// Appends the resident pages among those with the numbers from `first` to before `end`.
void page_groups_list(const struct page_groups *groups, uint64_t first, uint64_t end, page_set_vec *out);
void page_groups_fini(struct page_groups *groups);

// The pages of a group that have the numbers from `first` to before `end`.
uint64_t pages_between(uint64_t group, uint64_t first, uint64_t end);

static inline int64_t pages_count(uint64_t pages)
{
    return __builtin_popcountll(pages);
}
