#include "query/wait_places.h"

struct wait_place wait_place_of_row(const struct table *waits, size_t row)
{
    return (struct wait_place){row,
                               1,
                               table_number(waits, row, "wait_s"),
                               table_number(waits, row, "count"),
                               table_number(waits, row, "max_s"),
                               table_number(waits, row, "unfinished"),
                               strcmp(table_text(waits, row, "idle"), "true") == 0};
}

static int compare_places(const void *left, const void *right)
{
    const struct wait_place *a = left, *b = right;
    if (a->is_idle != b->is_idle)
        return a->is_idle ? 1 : -1;
    return a->wait_ns != b->wait_ns ? COMPARE(b->wait_ns, a->wait_ns) : COMPARE(a->row, b->row);
}

void wait_places_find(const struct table *waits, wait_place_vec *out)
{
    SCOPED(interner_fini) struct interner keys = {0};
    for (size_t row = 0; row < waits->rows.count; row++) {
        struct wait_place own = wait_place_of_row(waits, row);
        const struct {
            struct frame_label frame;
            const char *object, *group;
            int64_t is_idle;
        } key = {table_label(waits, row), table_text(waits, row, "object"), table_text(waits, row, "group"),
                 own.is_idle};
        struct wait_place *place = vec_slot(out, intern(&keys, &key, sizeof key, NULL) - 1);
        *place = (struct wait_place){place->objects ? place->row : row,
                                     place->objects + 1,
                                     place->wait_ns + own.wait_ns,
                                     place->count + own.count,
                                     MAX(place->max_ns, own.max_ns),
                                     place->unfinished + own.unfinished,
                                     own.is_idle};
    }
    vec_sort(out, compare_places);
}
