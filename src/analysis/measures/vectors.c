#include "analysis/measures/vectors.h"

void vectors_find_sites(struct selection *selection, unsigned keys, vector_site_vec *out)
{
    SCOPED(interner_fini) struct interner known = {0};
    vec_each (bucket, &selection->buckets) {
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        const struct result_frame *leaf = &frames->at[frames->count - 1];
        enum frame_kind kind = frame_function(selection->result, leaf)->kind;
        if (kind != FRAME_NATIVE && kind != FRAME_JIT)
            continue;
        struct vector_site site = {.frame = frame_label(selection->result, leaf, keys),
                                   .group = bucket->group};
        bool added;
        uint32_t id = intern(&known, &site, offsetof(struct vector_site, group) + sizeof site.group, &added);
        if (added)
            vec_push(out, site);
        struct vector_site *sum = vec_slot(out, id - 1);
        sum->self_ns += bucket->value;
        for (int bit = 0; bit < ARITHMETIC_BITS; bit++)
            sum->parts_ns[bit] += bucket->arithmetic[bit];
    }
}
