#include "record/attach/remote_memory.h"

#include <sys/uio.h>

#include "common/base/alloc.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"

enum { PAGE = 4096, MOST_PAGES = 1024, PLACES = 2 * MOST_PAGES };

struct remote_page {
    uint64_t address;
    bool was_used;
};

static uint16_t *place_of(const struct remote_memory *remote, uint64_t page)
{
    size_t at = hash_word(0, page) % PLACES;
    while (remote->places[at] && remote->pages[remote->places[at] - 1].address != page)
        at = (at + 1) % PLACES;
    return &remote->places[at];
}

static void add_page(struct remote_memory *remote, uint64_t page)
{
    remote->pages[remote->count++] = (struct remote_page){page, false};
    *place_of(remote, page) = (uint16_t)remote->count;
}

static bool read_cached(struct cpython_memory *memory, enum cpython_trust trust, uint64_t address, void *out,
                        size_t size)
{
    (void)trust;
    struct remote_memory *remote = (struct remote_memory *)memory;
    for (size_t piece; size; address += piece, size -= piece, out = (char *)out + piece) {
        uint64_t page = address - address % PAGE;
        const uint16_t *place = place_of(remote, page);
        if (!*place && (remote->count == MOST_PAGES || size > PAGE))
            return proc_read_memory(remote->tid, address, out, size) == size;
        if (!*place) {
            if (!page ||
                proc_read_memory(remote->tid, page, remote->bytes + remote->count * PAGE, PAGE) != PAGE)
                return false;
            add_page(remote, page);
        }
        size_t index = *place - 1U;
        piece = MIN(size, PAGE - address % PAGE);
        memcpy(out, remote->bytes + index * PAGE + address % PAGE, piece);
        remote->pages[index].was_used = true;
    }
    return true;
}

void remote_memory_init(struct remote_memory *remote)
{
    *remote = (struct remote_memory){.memory = {read_cached},
                                     .pages = alloc_zeroed(MOST_PAGES, sizeof *remote->pages),
                                     .bytes = alloc_zeroed(MOST_PAGES, PAGE),
                                     .places = alloc_zeroed(PLACES, sizeof *remote->places)};
}

void remote_memory_fini(struct remote_memory *remote)
{
    free(remote->pages);
    free(remote->bytes);
    free(remote->places);
}

void remote_memory_begin(struct remote_memory *remote, pid_t tid, const page_vec *likely)
{
    remote->tid = tid;
    remote->count = 0;
    memset(remote->places, 0, PLACES * sizeof *remote->places);
    if (!likely || !likely->count)
        return;
    struct iovec pages[MOST_PAGES];
    size_t count = MIN(likely->count, MOST_PAGES);
    for (size_t i = 0; i < count; i++)
        pages[i] = (struct iovec){(void *)likely->at[i], PAGE};
    ssize_t size = process_vm_readv(tid, &(struct iovec){remote->bytes, count * PAGE}, 1, pages, count, 0);
    for (size_t i = 0; i < MIN((size_t)MAX(size, 0) / PAGE, count); i++)
        add_page(remote, likely->at[i]);
}

void remote_memory_list_used(const struct remote_memory *remote, page_vec *out)
{
    out->count = 0;
    for (size_t i = 0; i < remote->count; i++)
        if (remote->pages[i].was_used)
            vec_push(out, remote->pages[i].address);
}
