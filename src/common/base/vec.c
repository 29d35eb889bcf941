#include "common/base/vec.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/numbers.h"

void *vec_grow(void *at, size_t *capacity, size_t needed, size_t element_size)
{
    if (at && needed <= *capacity)
        return at;
    *capacity = MAX(MAX(needed, 8), *capacity * 2);
    return alloc_resize(at, *capacity, element_size);
}

void *vec_grow_zeroed(void *at, size_t *count, size_t *capacity, size_t needed, size_t element_size)
{
    char *bytes = vec_grow(at, capacity, needed, element_size);
    memset(bytes + *count * element_size, 0, (needed - *count) * element_size);
    *count = needed;
    return bytes;
}

void drop_vec(void *vec)
{
    void *at;
    memcpy(&at, vec, sizeof at);
    free(at);
}
