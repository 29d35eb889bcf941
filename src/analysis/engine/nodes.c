#include "analysis/engine/nodes.h"

#include "common/base/hash.h"

static uint64_t hash_label(const struct frame_label *label)
{
    const char *const texts[] = {label->function, label->module, label->file, label->kind};
    uint64_t hash = (uint32_t)label->line;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = hash_bytes(hash, texts[i], strlen(texts[i]));
    return label->package ? hash_bytes(hash, label->package, strlen(label->package)) : hash;
}

uint64_t node_below(uint64_t parent, const struct frame_label *label)
{
    return hash_word(hash_word(0, parent), hash_label(label));
}

// hash_label, with a cache.
static uint64_t hash_frame(struct selection *selection, const struct result_frame *frame,
                           const struct frame_label *label)
{
    uint64_t key =
        hash_word(hash_word(0, (uint64_t)frame->function << 32 | frame->file), (uint32_t)frame->line);
    uint32_t place = idmap_get(&selection->label_places, key);
    if (!place) {
        vec_push(&selection->label_hashes, hash_label(label));
        place = (uint32_t)selection->label_hashes.count;
        idmap_put(&selection->label_places, key, place);
    }
    return selection->label_hashes.at[place - 1];
}

bool node_is_on_stack(struct selection *selection, const frame_vec *frames, group_id group,
                      enum anchor anchor, size_t *steps)
{
    uint64_t wanted = selection->query->node;
    uint64_t node = node_of_group(group);
    struct frame_label above = {0};
    for (*steps = 0; wanted && *steps < frames->count; ++*steps) {
        size_t index = anchor == ANCHOR_LEAF ? frames->count - 1 - *steps : *steps;
        const struct result_frame *frame = &frames->at[index];
        struct frame_label label = frame_label(selection->result, frame, selection->query->group_by);
        if (node_continues(&label, &above))
            continue;
        if (node == wanted)
            break;
        uint64_t parent = anchor == ANCHOR_ANYWHERE ? node_of_group(group) : node;
        node = hash_word(hash_word(0, parent), hash_frame(selection, frame, &label)); // as node_below does
        above = label;
    }
    return !wanted || node == wanted;
}
