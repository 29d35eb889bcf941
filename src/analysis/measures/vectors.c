#include "analysis/measures/vectors.h"

#include "analysis/findings/findings.h"
#include "analysis/views/views.h"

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

bool view_vectors(struct selection *selection, struct table *out, struct error *err)
{
    static const char *const parts[ARITHMETIC_BITS] = {"vector", "scalar", "vector_loop", "scalar_loop"};
    if (selection->query->metric != METRIC_CPU)
        return error_wrong_call(err, "vectors is about CPU samples, and takes no --metric");
    SCOPED(drop_vec) vector_site_vec sites = {0};
    vectors_find_sites(selection, selection->query->group_by, &sites);
    selection_add_group_columns(selection, out);
    table_add_frame_columns(out);
    table_add_column(out, "self", COLUMN_SECONDS);
    for (int bit = 0; bit < ARITHMETIC_BITS; bit++)
        table_add_column(out, parts[bit], COLUMN_SECONDS);
    table_add_column(out, "vector_share", COLUMN_TEXT);
    vec_each (site, &sites) {
        table_add_row(out, 0, 0);
        selection_put_group(selection, out, site->group);
        table_put_label(out, &site->frame);
        table_put_number(out, site->self_ns);
        for (int bit = 0; bit < ARITHMETIC_BITS; bit++)
            table_put_number(out, site->parts_ns[bit]);
        table_put_json(
            out, findings_say(selection, "%.4f",
                              (double)vector_site_part(site, ON_VECTOR) / (double)MAX(site->self_ns, 1)));
    }
    table_rank(out, "self");
    return true;
}
