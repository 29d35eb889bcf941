#include "record/memory/page_groups.h"

struct page_group *page_groups_find(const struct page_groups *groups, uint64_t number)
{
    uint32_t position = idmap_get(&groups->by_number, number);
    return position ? &groups->all.at[position - 1] : NULL;
}

uint64_t page_groups_resident(const struct page_groups *groups, uint64_t number)
{
    const struct page_group *group = page_groups_find(groups, number);
    return group ? group->resident : 0;
}

struct page_group *page_groups_add(struct page_groups *groups, uint64_t number)
{
    uint32_t position = idmap_get(&groups->by_number, number);
    if (position)
        return &groups->all.at[position - 1];
    vec_push(&groups->all, {.number = number});
    idmap_put(&groups->by_number, number, (uint32_t)groups->all.count);
    return &groups->all.at[groups->all.count - 1];
}

void page_groups_remove(struct page_groups *groups, struct page_group *group)
{
    uint64_t number = group->number;
    free(group->cohorts);
    *group = groups->all.at[--groups->all.count];
    idmap_put(&groups->by_number, group->number, (uint32_t)(group - groups->all.at) + 1);
    idmap_remove(&groups->by_number, number);
}

// The pages of a group that come before the page with that number.
static uint64_t pages_before(uint64_t group, uint64_t page)
{
    if (page / WIRE_GROUP_PAGES == group)
        return (UINT64_C(1) << page % WIRE_GROUP_PAGES) - 1;
    return page / WIRE_GROUP_PAGES > group ? ALL_PAGES : 0;
}

uint64_t pages_between(uint64_t group, uint64_t first, uint64_t end)
{
    return pages_before(group, end) & ~pages_before(group, first);
}

static void list_group(const struct page_group *group, uint64_t first, uint64_t end, page_set_vec *out)
{
    uint64_t pages = group ? group->resident & pages_between(group->number, first, end) : 0;
    if (pages)
        vec_push(out, {group->number, pages});
}

// A range can be terabytes, and then it is quicker to go through the table.
void page_groups_list(const struct page_groups *groups, uint64_t first, uint64_t end, page_set_vec *out)
{
    if ((end - first) / WIRE_GROUP_PAGES > groups->all.count) {
        vec_each (group, &groups->all)
            list_group(group, first, end, out);
        return;
    }
    for (uint64_t number = first / WIRE_GROUP_PAGES; number * WIRE_GROUP_PAGES < end; number++)
        list_group(page_groups_find(groups, number), first, end, out);
}

void page_groups_fini(struct page_groups *groups)
{
    vec_each (group, &groups->all)
        free(group->cohorts);
    vec_fini(&groups->all);
    idmap_fini(&groups->by_number);
}
