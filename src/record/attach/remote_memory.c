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
    size_t page_size = remote->page_size;
    for (size_t piece; size; address += piece, size -= piece, out = (char *)out + piece) {
        uint64_t page = address & ~(page_size - 1);
        const uint16_t *place = place_of(remote, page);
        if (!*place && (remote->count == MOST_PAGES || size > page_size))
            return proc_read_memory(remote->tid, address, out, size) == size;
        if (!*place) {
            if (!page || proc_read_memory(remote->tid, page, remote->bytes + remote->count * page_size,
                                          page_size) != page_size)
                return false;
            add_page(remote, page);
        }
        size_t index = *place - 1U;
        piece = MIN(size, page_size - (address - page));
        memcpy(out, remote->bytes + index * page_size + (address - page), piece);
        remote->pages[index].was_used = true;
    }
    return true;
}

void remote_memory_init(struct remote_memory *remote)
{
    *remote = (struct remote_memory){.memory = {read_cached},
                                     .page_size = PAGE,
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

void remote_memory_begin_sized(struct remote_memory *remote, pid_t tid, size_t page_size,
                               const page_vec *likely)
{
    remote->tid = tid;
    remote->page_size = page_size;
    remote->count = 0;
    memset(remote->places, 0, PLACES * sizeof *remote->places);
    if (!likely || !likely->count)
        return;
    struct iovec pages[MOST_PAGES];
    size_t count = MIN(likely->count, MOST_PAGES);
    for (size_t i = 0; i < count; i++)
        pages[i] = (struct iovec){(void *)likely->at[i], page_size};
    ssize_t size =
        process_vm_readv(tid, &(struct iovec){remote->bytes, count * page_size}, 1, pages, count, 0);
    for (size_t i = 0; i < MIN((size_t)MAX(size, 0) / page_size, count); i++)
        add_page(remote, likely->at[i]);
}

void remote_memory_begin(struct remote_memory *remote, pid_t tid, const page_vec *likely)
{
    remote_memory_begin_sized(remote, tid, PAGE, likely);
}

void remote_memory_list_used(const struct remote_memory *remote, page_vec *out)
{
    out->count = 0;
    for (size_t i = 0; i < remote->count; i++)
        if (remote->pages[i].was_used)
            vec_push(out, remote->pages[i].address);
}
