// Growable arrays of any type. All zeros is an empty one. Growing moves the elements.
#pragma once
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define VEC(type) \
    struct { \
        type *at; \
        size_t count, capacity; \
    }

typedef VEC(uint32_t) id_vec;
typedef VEC(const char *) text_vec;

// Returns the storage, with room for `needed` elements.
void *vec_grow(void *at, size_t *capacity, size_t needed, size_t element_size);
// As vec_grow, and raises `*count` to `needed` with zeroed elements.
void *vec_grow_zeroed(void *at, size_t *count, size_t *capacity, size_t needed, size_t element_size);

#define vec_element_size(vec) sizeof(__typeof__(*(vec)->at))
#define vec_reserve(vec, needed) \
    ((vec)->at = vec_grow((vec)->at, &(vec)->capacity, (needed), vec_element_size(vec)))
#define vec_push(vec, ...) \
    ({ \
        __typeof__(*(vec)->at) pushed_ = __VA_ARGS__; \
        if ((vec)->count == (vec)->capacity) \
            vec_reserve(vec, (vec)->count + 1); \
        (vec)->at[(vec)->count++] = pushed_; \
    })
// The address of an element, which is created as zeros if the array is too short.
#define vec_slot(vec, index) \
    ({ \
        size_t slot_ = (index); \
        if (slot_ >= (vec)->count) \
            (vec)->at = vec_grow_zeroed((vec)->at, &(vec)->count, &(vec)->capacity, slot_ + 1, \
                                        vec_element_size(vec)); \
        &(vec)->at[slot_]; \
    })
#define vec_drop_first(vec, many) \
    ((many) ? (void)memmove((vec)->at, (vec)->at + (many), ((vec)->count -= (many)) * vec_element_size(vec)) \
            : (void)0)

#define vec_sort(vec, compare) \
    ((vec)->count ? qsort((vec)->at, (vec)->count, vec_element_size(vec), compare) : (void)0)
// Loops over the elements. `item` is a pointer to each in turn.
#define vec_each(item, vec) \
    for (__typeof__(*(vec)->at) *(item) = (vec)->at; (item) && (item) < (vec)->at + (vec)->count; (item)++)
#define vec_fini(vec) (free((vec)->at), (vec)->at = NULL, (vec)->count = (vec)->capacity = 0)

// For SCOPED, on a VEC of any type.
void drop_vec(void *vec);
