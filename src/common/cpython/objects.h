// Reads Python's types, strings and sets without calling the interpreter. Any address may be invalid, and 0
// stands for an object that is missing or cannot be read: every function accepts it. SIGNAL-SAFE.
#pragma once
#include "common/cpython/runtime.h"

struct cpython_objects {
    const struct cpython_runtime *runtime;
    struct cpython_memory *memory;
};

// Of tp_flags, in every version that has them.
enum {
    CPYTHON_HEAP_TYPE = 1 << 9,
    CPYTHON_LONG_TYPE = 1 << 24,
    CPYTHON_BYTES_TYPE = 1 << 27,
    CPYTHON_TEXT_TYPE = 1 << 28,
    CPYTHON_DICT_TYPE = 1 << 29,
};

static inline bool cpython_copy(const struct cpython_objects *objects, uint64_t address, void *out,
                                size_t size)
{
    return objects->memory->read(objects->memory, CPYTHON_SHARED, address, out, size);
}

// The word at an offset in a structure.
static inline uint64_t cpython_field(const struct cpython_objects *objects, uint64_t object, uint64_t offset)
{
    return object ? cpython_read_word(objects->memory, CPYTHON_SHARED, object + offset) : 0;
}

// The first word after the header, where a weak reference or a wrapper has the object that it stands for.
static inline uint64_t cpython_first_field(const struct cpython_objects *objects, uint64_t object)
{
    return cpython_field(objects, object, objects->runtime->offsets.object_size);
}

static inline uint64_t cpython_type_of(const struct cpython_objects *objects, uint64_t object)
{
    return cpython_field(objects, object, objects->runtime->offsets.object_type);
}

// The tp_flags of the object's type.
static inline uint64_t cpython_flags_of(const struct cpython_objects *objects, uint64_t object)
{
    return cpython_field(objects, cpython_type_of(objects, object), objects->runtime->offsets.type_flags);
}

// Follows only tp_base, the bases that give an object its layout.
bool cpython_is_instance(const struct cpython_objects *objects, uint64_t object, uint64_t type);

// The name of the object's type, cut to fit; "" unless that is one of the types that C defines statically.
enum { CPYTHON_TYPE_NAME_ROOM = 32 };
void cpython_builtin_type_name(const struct cpython_objects *objects, uint64_t object,
                               char name[CPYTHON_TYPE_NAME_ROOM]);

// Gives a str as UTF-8 with a zero at its end, cut with a marker after at most 255 characters. What UTF-8
// cannot hold becomes U+FFFD. Fails for any other object, and leaves `out` as it is.
bool cpython_read_text(const struct cpython_objects *objects, uint64_t object, char *out, size_t room);

// Assumes that `object` is a str. The characters take `size` bytes in all, and `width` bytes each.
bool cpython_text_has_characters(const struct cpython_objects *objects, uint64_t object,
                                 const char *characters, size_t size, uint32_t width);

// The same for an ASCII text.
static inline bool cpython_text_is(const struct cpython_objects *objects, uint64_t object, const char *text)
{
    return cpython_text_has_characters(objects, object, text, strlen(text), 1);
}

struct cpython_set_entry {
    uint64_t key;
    int64_t hash; // -1 where a member was removed
};

static inline bool cpython_set_entry_is_used(struct cpython_set_entry entry)
{
    return entry.key && entry.hash != -1;
}

// From 3.7. Gives the address of a set's entries, and returns their number; 0 for any object but a set.
uint64_t cpython_locate_set(const struct cpython_objects *objects, uint64_t set, uint64_t *table);
// Does nothing for any object but a set.
void cpython_each_in_set(const struct cpython_objects *objects, uint64_t set,
                         void (*visit)(void *context, uint64_t member), void *context);
