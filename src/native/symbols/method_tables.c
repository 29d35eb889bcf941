#include "native/symbols/method_tables.h"

#include "common/base/numbers.h"

enum { WORD = sizeof(uint64_t), LONGEST_NAME = 80, LARGEST_OBJECT = 1 << 20, HIGHEST_SLOT_ID = 255 };

// The fields of CPython's structures are counted in words from the field that points to the name, so the size
// of an object's header does not matter.
enum { METHOD_FUNCTION = 1, METHOD_WORDS = 4 };
enum { GETSET_GETTER = 1, GETSET_SETTER = 2, GETSET_WORDS = 5 };
enum { MODULE_ZEROS_BEFORE = 3, MODULE_STATE_SIZE = 2, MODULE_METHODS = 3 };
enum { SPEC_SIZES = 1, SPEC_SLOTS = 3, SLOT_WORDS = 2 };
enum {
    TYPE_SIZE = 1,
    TYPE_ITEM_SIZE = 2,
    TYPE_DEALLOC = 3,
    TYPE_AS_NUMBER = 9,
    TYPE_AS_SEQUENCE = 10,
    TYPE_AS_MAPPING = 11,
    TYPE_FLAGS = 18,
    TYPE_METHODS = 26,
    TYPE_GETSETS = 28,
    TYPE_WORDS = 38,
};
enum { SLOT_ID_METHODS = 64, SLOT_ID_GETSETS = 73 };

// The special methods that can take much time.
static const struct {
    uint32_t id;   // in a PyType_Slot
    uint8_t table; // in a static type: the field that points to its table, or 0 if the type has it itself
    uint8_t field;
    const char *name;
} slots[] = {
    {52, 0, TYPE_DEALLOC, "__del__"},
    {66, 0, 8, "__repr__"},
    {59, 0, 12, "__hash__"},
    {50, 0, 13, "__call__"},
    {70, 0, 14, "__str__"},
    {58, 0, 15, "__getattribute__"},
    {69, 0, 16, "__setattr__"},
    {67, 0, 22, "<compare>"},
    {62, 0, 24, "__iter__"},
    {63, 0, 25, "__next__"},
    {60, 0, 34, "__init__"},
    {65, 0, 36, "__new__"},
    {7, TYPE_AS_NUMBER, 0, "__add__"},
    {36, TYPE_AS_NUMBER, 1, "__sub__"},
    {29, TYPE_AS_NUMBER, 2, "__mul__"},
    {34, TYPE_AS_NUMBER, 3, "__mod__"},
    {10, TYPE_AS_NUMBER, 4, "__divmod__"},
    {33, TYPE_AS_NUMBER, 5, "__pow__"},
    {30, TYPE_AS_NUMBER, 6, "__neg__"},
    {32, TYPE_AS_NUMBER, 7, "__pos__"},
    {6, TYPE_AS_NUMBER, 8, "__abs__"},
    {26, TYPE_AS_NUMBER, 16, "__int__"},
    {11, TYPE_AS_NUMBER, 18, "__float__"},
    {12, TYPE_AS_NUMBER, 29, "__floordiv__"},
    {37, TYPE_AS_NUMBER, 30, "__truediv__"},
    {40, TYPE_AS_SEQUENCE, 1, "__add__"},
    {46, TYPE_AS_SEQUENCE, 2, "__mul__"},
    {44, TYPE_AS_SEQUENCE, 3, "__getitem__"},
    {39, TYPE_AS_SEQUENCE, 5, "__setitem__"},
    {41, TYPE_AS_SEQUENCE, 7, "__contains__"},
    {42, TYPE_AS_SEQUENCE, 8, "__iadd__"},
    {43, TYPE_AS_SEQUENCE, 9, "__imul__"},
    {5, TYPE_AS_MAPPING, 1, "__getitem__"},
    {3, TYPE_AS_MAPPING, 2, "__setitem__"},
};

struct search {
    const struct data_words *data;
    table_entry_vec *out;
    const char *owner;
};

static bool is_name_character(char character)
{
    bool is_letter = (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z');
    bool is_digit = character >= '0' && character <= '9';
    return is_letter || is_digit || character == '_' || character == '.';
}

// NULL unless the address is that of an identifier, or of several with dots between them.
static const char *name_at(const struct search *search, uint64_t address)
{
    size_t size, length = 0;
    const char *text = (const char *)image_bytes_at(search->data->image, address, &size);
    size = address ? MIN(size, LONGEST_NAME) : 0;
    while (length < size && is_name_character(text[length]))
        length++;
    return length && length < size && !text[length] ? text : NULL;
}

static void add_entry(struct search *search, const uint64_t *word, const char *name)
{
    if (*word)
        vec_push(search->out, {word, search->owner, name});
}

// Returns whether there is a table at that address.
static bool add_methods(struct search *search, uint64_t address)
{
    for (size_t count = 0;; count++) {
        const uint64_t *method =
            data_words_at(search->data, address + count * METHOD_WORDS * WORD, METHOD_WORDS);
        const char *name = method ? name_at(search, method[0]) : NULL;
        if (!name)
            return count > 0;
        add_entry(search, &method[METHOD_FUNCTION], name);
    }
}

static void add_getsets(struct search *search, uint64_t address)
{
    for (;; address += (uint64_t)GETSET_WORDS * WORD) {
        const uint64_t *getset = data_words_at(search->data, address, GETSET_WORDS);
        const char *name = getset ? name_at(search, getset[0]) : NULL;
        if (!name)
            return;
        add_entry(search, &getset[GETSET_GETTER], name);
        add_entry(search, &getset[GETSET_SETTER], name);
    }
}

static void add_static_type(struct search *search, const uint64_t *type)
{
    add_methods(search, type[TYPE_METHODS]);
    add_getsets(search, type[TYPE_GETSETS]);
    for (size_t i = 0; i < COUNT_OF(slots); i++) {
        const uint64_t *table =
            slots[i].table ? data_words_at(search->data, type[slots[i].table], slots[i].field + 1U) : type;
        if (table)
            add_entry(search, &table[slots[i].field], slots[i].name);
    }
}

static void add_type_spec(struct search *search, uint64_t address)
{
    for (;; address += (uint64_t)SLOT_WORDS * WORD) {
        const uint64_t *slot = data_words_at(search->data, address, SLOT_WORDS);
        if (!slot || !slot[0] || slot[0] > HIGHEST_SLOT_ID)
            return;
        if (slot[0] == SLOT_ID_METHODS)
            add_methods(search, slot[1]);
        if (slot[0] == SLOT_ID_GETSETS)
            add_getsets(search, slot[1]);
        for (size_t i = 0; i < COUNT_OF(slots); i++)
            if (slot[0] == slots[i].id)
                add_entry(search, &slot[1], slots[i].name);
    }
}

// These look at the numbers around a word that may be the structure's name.
static bool may_be_module(const struct search *search, const uint64_t *name)
{
    int64_t state_size = (int64_t)name[MODULE_STATE_SIZE];
    bool follows_zeros = !name[-1] && !name[-2] && !name[-MODULE_ZEROS_BEFORE];
    bool has_likely_size = state_size >= -1 && state_size < LARGEST_OBJECT;
    return follows_zeros && has_likely_size &&
           data_words_at(search->data, name[MODULE_METHODS], METHOD_WORDS);
}

static bool may_be_type_spec(const struct search *search, const uint64_t *name)
{
    uint32_t size = (uint32_t)name[SPEC_SIZES], item_size = (uint32_t)(name[SPEC_SIZES] >> 32);
    const uint64_t *first_slot = data_words_at(search->data, name[SPEC_SLOTS], SLOT_WORDS);
    return size < LARGEST_OBJECT && item_size < LARGEST_OBJECT && first_slot && first_slot[0] &&
           first_slot[0] <= HIGHEST_SLOT_ID;
}

static bool may_be_static_type(const struct search *search, const uint64_t *name)
{
    uint64_t address = search->data->start + (uint64_t)(name - search->data->words.at) * WORD;
    if (name[-1] || !name[TYPE_SIZE] || name[TYPE_SIZE] >= LARGEST_OBJECT ||
        name[TYPE_ITEM_SIZE] >= LARGEST_OBJECT)
        return false;
    bool dealloc_points_to_data = data_words_at(search->data, name[TYPE_DEALLOC], 1) != NULL;
    return !dealloc_points_to_data && data_words_at(search->data, address, TYPE_WORDS) &&
           name[TYPE_FLAGS] <= UINT32_MAX;
}

void method_tables_find(const struct data_words *data, table_entry_vec *out)
{
    struct search search = {.data = data, .out = out};
    bool has_module = false;
    for (size_t i = MODULE_ZEROS_BEFORE; i + SPEC_SLOTS < data->words.count; i++) {
        const uint64_t *word = &data->words.at[i];
        if (!*word)
            continue;
        bool is_spec = may_be_type_spec(&search, word), is_module = may_be_module(&search, word),
             is_type = may_be_static_type(&search, word);
        if (!is_spec && !is_module && !is_type)
            continue;
        search.owner = name_at(&search, *word);
        if (!search.owner)
            continue;
        bool has_dot = strchr(search.owner, '.') != NULL;
        if (is_spec && has_dot)
            add_type_spec(&search, word[SPEC_SLOTS]);
        else if (is_module)
            has_module |= add_methods(&search, word[MODULE_METHODS]);
        else if (is_type && has_dot)
            add_static_type(&search, word);
    }
    // Python 2 does not define its modules in this way, and its types have other fields.
    if (!has_module)
        out->count = 0;
}
