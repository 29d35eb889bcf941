#include "record/greenlets/greenlet_search.h"

#include <unistd.h>

#include "common/base/cleanup.h"
#include "common/base/idmap.h"
#include "common/base/numbers.h"
#include "common/cpython/dicts.h"

enum {
    MOST_TRIES = 8,
    RETRY_PAUSE_US = 2000,
    MOST_REPAIRS = 1000,
    TRAIL_LENGTH = 256,
    MOST_CACHED_PAGES = 1000,
    LISTS_SIZE = 200, // the lists' heads lie within so many bytes before the flag of a running collection
};

// What precedes each object in a list, and then the object's header.
struct node {
    uint64_t next, previous;
    uint64_t references, type;
};

struct search {
    struct cpython_objects objects;
    struct remote_memory *remote;
    uint64_t greenlet_type;
    uint64_t heads_start, heads_end;
    struct idmap types; // 1 for other types, and 2 for greenlets'
    struct idmap found;
    greenlet_vec *out;
};

static void forget_what_was_read(struct search *search)
{
    remote_memory_begin(search->remote, search->remote->tid, NULL);
}

// The links have flags in their low bits.
static bool read_node(struct search *search, uint64_t address, struct node *out)
{
    if (search->remote->count >= MOST_CACHED_PAGES)
        forget_what_was_read(search);
    if (!cpython_copy(&search->objects, address, out, sizeof *out))
        return false;
    out->next &= ~(uint64_t)CPYTHON_TAG_BITS;
    out->previous &= ~(uint64_t)CPYTHON_TAG_BITS;
    return true;
}

// Reads the node after `address`. Fails unless that links back.
static uint64_t follow(struct search *search, uint64_t address, struct node *out)
{
    struct node node;
    bool is_linked = read_node(search, address, &node) && read_node(search, node.next, out);
    return is_linked && out->previous == address ? node.next : 0;
}

static void note_object(struct search *search, uint64_t object, uint64_t type)
{
    enum { OTHER = 1, GREENLET };
    uint32_t kind = type ? idmap_get(&search->types, type) : OTHER;
    if (!kind) {
        kind = cpython_is_instance(&search->objects, object, search->greenlet_type) ? GREENLET : OTHER;
        idmap_put(&search->types, type, kind);
    }
    if (kind == GREENLET && !idmap_get(&search->found, object)) {
        idmap_put(&search->found, object, 1);
        vec_push(search->out, object);
    }
}

// Where the program has changed a link, this goes back along its trail to a node that is still in the list.
// It fails if that leads into another list, as it does during a collection.
static bool search_list(struct search *search, uint64_t head)
{
    uint64_t trail[TRAIL_LENGTH] = {head}, landmark = 0;
    size_t depth = 0, repairs = 0;
    for (size_t steps = 1; repairs < MOST_REPAIRS; steps++) {
        struct node node;
        uint64_t address = follow(search, trail[depth % TRAIL_LENGTH], &node);
        if (!address) {
            forget_what_was_read(search);
            depth -= depth > 0;
            landmark = 0;
            repairs++;
            continue;
        }
        if (address >= search->heads_start && address < search->heads_end)
            return address == head;
        // The collector has lists of its own, which would be a circle without end.
        if (address == landmark)
            return false;
        if ((steps & (steps - 1)) == 0)
            landmark = address;
        note_object(search, address + offsetof(struct node, references), node.type);
        trail[++depth % TRAIL_LENGTH] = address;
    }
    return false;
}

// A head is a pair of words that both lead to nodes. The counts between the heads are too small for that.
static bool is_head(struct search *search, uint64_t address)
{
    enum { LOWEST_ADDRESS = 1 << 16 };
    struct node head, neighbour;
    if (!read_node(search, address, &head) || head.next < LOWEST_ADDRESS || head.previous < LOWEST_ADDRESS)
        return false;
    // One link may be changing.
    return follow(search, address, &neighbour) ||
           (read_node(search, head.previous, &neighbour) && neighbour.next == address);
}

// Objects only move from a younger list to an older one, which comes later. So none slips past.
static bool search_lists(struct search *search)
{
    enum { LIST_COUNT = 4 }; // three generations, and the objects that gc.freeze() has set aside
    size_t whole_lists = 0;
    forget_what_was_read(search);
    for (uint64_t address = search->heads_start; address < search->heads_end; address += sizeof address)
        whole_lists += is_head(search, address) && search_list(search, address);
    return whole_lists == LIST_COUNT;
}

static bool search_interpreter(struct search *search, uint64_t interpreter)
{
    const struct cpython_runtime *runtime = search->objects.runtime;
    const struct cpython_offsets *at = &runtime->offsets;
    uint64_t flag =
        at->interpreter_gc ? interpreter + at->interpreter_gc + at->gc_collecting : runtime->collecting;
    if (!flag || runtime->free_threaded)
        return false;
    search->heads_start = flag - (at->interpreter_gc ? MIN(at->gc_collecting, LISTS_SIZE) : LISTS_SIZE);
    search->heads_end = flag;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (search_lists(search))
            return true;
        usleep(RETRY_PAUSE_US);
    }
    return false;
}

bool greenlet_search(const struct cpython_runtime *runtime, struct remote_memory *remote, greenlet_vec *out)
{
    struct search search = {.objects = {runtime, &remote->memory}, .remote = remote, .out = out};
    out->count = 0;
    bool is_whole = true;
    uint64_t interpreter = cpython_field(&search.objects, runtime->interpreters, 0);
    for (int steps = 0; interpreter && steps < CPYTHON_MOST_INTERPRETERS; steps++) {
        uint64_t module = cpython_module(&search.objects, interpreter, "greenlet._greenlet");
        search.greenlet_type = cpython_attribute(&search.objects, module, "greenlet");
        if (search.greenlet_type)
            is_whole &= search_interpreter(&search, interpreter);
        interpreter = cpython_field(&search.objects, interpreter, runtime->offsets.interpreter_next);
    }
    idmap_fini(&search.types);
    idmap_fini(&search.found);
    return is_whole;
}
