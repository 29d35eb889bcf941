#include "record/greenlets/greenlet_listing.h"

#include <stdio.h>

#include "common/base/cleanup.h"
#include "common/cpython/dicts.h"
#include "record/greenlets/greenlet_search.h"

enum { MOST_TRIES = 4, GREENLETS_PER_REFRESH = 64 };

// gevent's greenlets can be given a name. Any other goes by its class.
static void find_name(const struct cpython_objects *objects, const struct greenlet *greenlet, char *out,
                      size_t room)
{
    if (cpython_read_text(objects, cpython_attribute(objects, greenlet->object, "name"), out, room))
        return;
    uint64_t type = cpython_type_of(objects, greenlet->object);
    uint64_t text = cpython_field(objects, type, objects->runtime->offsets.type_name);
    char name[128] = "";
    for (size_t i = 0; i + 1 < sizeof name; i++)
        if (!cpython_copy(objects, text + i, &name[i], 1) || !name[i])
            break;
    const char *dot = strrchr(name, '.');
    snprintf(out, room, "%s", !greenlet->parent ? "main greenlet" : dot ? dot + 1 : name);
}

// Fails for a greenlet that is not switched out. One that has run meanwhile is read again.
static bool read_suspended(struct cpython_walk *walk, struct remote_memory *remote,
                           const struct greenlet_reader *reader, uint64_t object, struct greenlet *out)
{
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (!greenlet_read(reader, object, out) || !out->is_active || !out->top_frame)
            return false;
        cpython_clear_walk(walk);
        if (greenlet_add_frames(walk, out, NULL))
            return true;
        remote_memory_begin(remote, remote->tid, NULL);
    }
    walk->torn = true;
    return true;
}

bool greenlet_list_suspended(struct cpython_walk *walk, struct remote_memory *remote,
                             void (*visit)(void *context, const struct cpython_task *task), void *context)
{
    SCOPED(drop_vec) greenlet_vec found = {0};
    bool is_whole = greenlet_search(walk->runtime, remote, &found);
    struct greenlet_reader reader = {.objects = {walk->runtime, walk->memory}, .trust = CPYTHON_SHARED};
    for (size_t i = 0; i < found.count && !reader.layout.base_size; i++)
        greenlet_learn_layout(&reader, found.at[i]);
    for (size_t i = 0; i < found.count; i++) {
        if (i % GREENLETS_PER_REFRESH == 0)
            remote_memory_begin(remote, remote->tid, NULL);
        struct greenlet greenlet;
        if (!read_suspended(walk, remote, &reader, found.at[i], &greenlet))
            continue;
        struct cpython_task task = {.address = greenlet.object};
        find_name(&reader.objects, &greenlet, task.name, sizeof task.name);
        visit(context, &task);
    }
    return is_whole && (!found.count || reader.layout.base_size);
}
