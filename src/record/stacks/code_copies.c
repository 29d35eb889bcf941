#include "record/stacks/code_copies.h"

#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"

enum { PAGE = 4096, MOST_PAGES = 1024 };

struct code_page {
    uint64_t pass; // in which it was copied
    unsigned char bytes[PAGE];
};

void code_copies_begin_pass(struct code_copies *copies)
{
    copies->pass++;
}

static struct code_page *find_page(const struct code_copies *copies, uint64_t number)
{
    uint32_t id = idmap_get(&copies->by_page, number);
    return id ? copies->pages.at[id - 1] : NULL;
}

static void copy_page(struct code_copies *copies, pid_t tid, uint64_t number)
{
    struct code_page *page = find_page(copies, number), fresh;
    if ((page && page->pass == copies->pass) ||
        proc_read_memory(tid, number * PAGE, fresh.bytes, PAGE) != PAGE)
        return;
    if (!page) {
        if (copies->pages.count == MOST_PAGES)
            code_copies_fini(copies);
        page = NEW(struct code_page);
        vec_push(&copies->pages, page);
        idmap_put(&copies->by_page, number, (uint32_t)copies->pages.count);
    }
    fresh.pass = copies->pass;
    *page = fresh;
}

static size_t read_copies(const struct code_copies *copies, uint64_t address, unsigned char *out, size_t size)
{
    size_t done = 0;
    while (done < size) {
        const struct code_page *page = find_page(copies, (address + done) / PAGE);
        if (!page)
            break;
        size_t offset = (address + done) % PAGE, piece = MIN(size - done, PAGE - offset);
        memcpy(out + done, page->bytes + offset, piece);
        done += piece;
    }
    return done;
}

size_t code_copies_read(struct code_copies *copies, pid_t tid, uint64_t address, void *out, size_t size)
{
    size_t done = proc_read_memory(tid, address, out, size);
    if (!done)
        return read_copies(copies, address, out, size);
    for (uint64_t number = address / PAGE; number <= (address + done - 1) / PAGE; number++)
        copy_page(copies, tid, number);
    return done;
}

bool code_copies_hold(const struct code_copies *copies, uint64_t address)
{
    return find_page(copies, address / PAGE) != NULL;
}

void code_copies_fini(struct code_copies *copies)
{
    vec_each (page, &copies->pages)
        free(*page);
    vec_fini(&copies->pages);
    idmap_fini(&copies->by_page);
}
