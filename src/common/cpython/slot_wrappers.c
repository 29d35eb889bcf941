#include "common/cpython/slot_wrappers.h"

#include "common/base/numbers.h"
#include "common/cpython/dicts.h"

// What follows the header of a PyWrapperDescrObject.
struct wrapper {
    uint64_t type, name, qualified_name, slot, function;
};

static uint64_t find_in_dict(const struct cpython_objects *objects, uint64_t dict, uint64_t type,
                             const char *name)
{
    if (!(cpython_flags_of(objects, dict) & CPYTHON_DICT_TYPE))
        return 0;
    uint64_t wrapper = cpython_item_by_name(objects, dict, name);
    char its_type[CPYTHON_TYPE_NAME_ROOM];
    cpython_builtin_type_name(objects, wrapper, its_type);
    if (strcmp(its_type, "wrapper_descriptor") != 0 || cpython_first_field(objects, wrapper) != type)
        return 0;
    return wrapper + objects->runtime->offsets.object_size + offsetof(struct wrapper, function);
}

// An entry begins with the type. Two or three ints follow, and then the dict.
static uint64_t find_in_entry(const struct cpython_objects *objects, uint64_t entry, uint64_t type,
                              const char *name)
{
    enum { FIRST_WORD = 2, LAST_WORD = 3 };
    uint64_t found = 0;
    for (size_t word = FIRST_WORD; !found && word <= LAST_WORD; word++)
        found = find_in_dict(objects, cpython_field(objects, entry, word * sizeof(uint64_t)), type, name);
    return found;
}

// From 3.12 each interpreter has a table with its own dicts of the built-in types. The table lies far inside
// a private structure, where a patch release may move it, so it is searched for.
static uint64_t find_in_interpreter(const struct cpython_objects *objects, uint64_t interpreter,
                                    uint64_t type, const char *name)
{
    enum { LARGEST_INTERPRETER = 1 << 20 };
    uint64_t words[256];
    uint64_t start = interpreter - interpreter % sizeof words; // so that no piece spans two pages
    for (uint64_t piece = start; piece < start + LARGEST_INTERPRETER; piece += sizeof words) {
        if (!cpython_copy(objects, piece, words, sizeof words))
            return 0;
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            uint64_t entry = piece + i * sizeof *words;
            bool may_be_entry = words[i] == type && entry >= interpreter;
            uint64_t found = may_be_entry ? find_in_entry(objects, entry, type, name) : 0;
            if (found)
                return found;
        }
    }
    return 0;
}

uint64_t cpython_find_wrapped_function(const struct cpython_objects *objects, uint64_t interpreter,
                                       uint64_t type, const char *name)
{
    uint64_t dict = cpython_field(objects, type, objects->runtime->offsets.type_dict);
    return dict ? find_in_dict(objects, dict, type, name)
                : find_in_interpreter(objects, interpreter, type, name);
}
