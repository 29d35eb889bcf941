#include "target/annotate/blocks.h"

#include <pthread.h>

struct block {
    const void *owner, *frame;
    nvtxDomainHandle_t domain;
    int depth;
};

static _Thread_local struct {
    struct block *at;
    size_t count, capacity;
} blocks;

static pthread_key_t key;

static void free_blocks(void *at)
{
    free(at);
    blocks.at = NULL;
    blocks.count = blocks.capacity = 0;
}

static void make_key(void)
{
    pthread_key_create(&key, free_blocks);
}

static bool grow(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct block *more = realloc(blocks.at, (2 * blocks.capacity + 16) * sizeof *more);
    if (!more)
        return false;
    blocks.at = more;
    blocks.capacity = 2 * blocks.capacity + 16;
    pthread_once(&once, make_key);
    pthread_setspecific(key, more);
    return true;
}

// The Python frame tells apart several uses of one `annotate` object.
static const void *current_frame(void)
{
#if PY_VERSION_HEX >= 0x030d0000
    return PyThreadState_Get()->current_frame;
#elif PY_VERSION_HEX >= 0x030b0000
    return PyThreadState_Get()->cframe->current_frame;
#else
    return PyThreadState_Get()->frame;
#endif
}

void blocks_enter(const void *owner, nvtxDomainHandle_t domain, int depth)
{
    if (!collector || depth < 0)
        return;
    // A block that is recorded at this depth or deeper must have been popped by other means.
    while (blocks.count && blocks.at[blocks.count - 1].domain == domain &&
           blocks.at[blocks.count - 1].depth >= depth)
        blocks.count--;
    if (blocks.count < blocks.capacity || grow())
        blocks.at[blocks.count++] = (struct block){owner, current_frame(), domain, depth};
}

bool blocks_leave(const void *owner, nvtxDomainHandle_t domain)
{
    if (!blocks.count)
        return false;
    struct block *end = blocks.at + blocks.count, *found = NULL;
    const void *frame = current_frame();
    for (struct block *block = end; block-- > blocks.at && !(found && found->frame == frame);)
        if (block->owner == owner && (!found || block->frame == frame))
            found = block;
    if (!found)
        return false;
    int depth = found->depth;
    bool is_under_others = false;
    for (blocks.count--; found + 1 < end; found++) {
        *found = found[1];
        found->depth -= found->domain == domain;
        is_under_others |= found->domain == domain;
    }
    return is_under_others && collector->pop_at(domain, depth);
}
