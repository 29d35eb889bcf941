#include "native/symbols/method_tables.h"

#include "common/base/numbers.h"

enum { WORD = sizeof(uint64_t), LONGEST_NAME = 80, LARGEST_OBJECT = 1 << 20, HIGHEST_SLOT_ID = 255 };

// The fields of CPython's structures are counted in words from the field that points to the name, so the size
// of an object's header does not matter.
enum { METHOD_FUNCTION = 1, METHOD_FLAGS = 2, METHOD_DOC = 3, METHOD_WORDS = 4 };
enum { GETSET_GETTER = 1, GETSET_SETTER = 2, GETSET_WORDS = 5 };
enum { MODULE_ZEROS_BEFORE = 3, MODULE_STATE_SIZE = 2, MODULE_METHODS = 3, MODULE_SLOTS = 4 };
enum { SPEC_SIZES = 1, SPEC_FLAGS = 2, SPEC_SLOTS = 3, SLOT_WORDS = 2 };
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
    TYPE_DICT = 30,
    TYPE_WORDS = 38,
};
enum { SLOT_ID_METHODS = 64, SLOT_ID_GETSETS = 73 };
enum { SLOT_ID_MODULE_EXEC = 2, SLOT_ID_MODULE_EXEC_FROM_3_15 = 85 };
enum {
    METH_VARARGS = 0x1,
    METH_KEYWORDS = 0x2,
    METH_NOARGS = 0x4,
    METH_O = 0x8,
    METH_CLASS = 0x10,
    METH_STATIC = 0x20,
    METH_COEXIST = 0x40,
    METH_FASTCALL = 0x80,
    METH_METHOD = 0x200,
};

struct slot {
    uint32_t id;   // in a PyType_Slot
    uint8_t table; // in a static type: the field that points to its table, or 0 if the type has it itself
    uint8_t field;
    const char *name;
};

// The special methods that can take much time.
static const struct slot slots[] = {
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

// In an interpreter these are quick, and count as its own time. An extension's code shows in any case.
static const struct slot more_slots[] = {
    {54, 0, 31, "__get__"},
    {55, 0, 32, "__set__"},
    {9, TYPE_AS_NUMBER, 9, "__bool__"},
    {27, TYPE_AS_NUMBER, 10, "__invert__"},
    {28, TYPE_AS_NUMBER, 11, "__lshift__"},
    {35, TYPE_AS_NUMBER, 12, "__rshift__"},
    {8, TYPE_AS_NUMBER, 13, "__and__"},
    {38, TYPE_AS_NUMBER, 14, "__xor__"},
    {31, TYPE_AS_NUMBER, 15, "__or__"},
    {14, TYPE_AS_NUMBER, 19, "__iadd__"},
    {23, TYPE_AS_NUMBER, 20, "__isub__"},
    {18, TYPE_AS_NUMBER, 21, "__imul__"},
    {20, TYPE_AS_NUMBER, 23, "__ipow__"},
    {15, TYPE_AS_NUMBER, 26, "__iand__"},
    {25, TYPE_AS_NUMBER, 27, "__ixor__"},
    {19, TYPE_AS_NUMBER, 28, "__ior__"},
    {16, TYPE_AS_NUMBER, 31, "__ifloordiv__"},
    {24, TYPE_AS_NUMBER, 32, "__itruediv__"},
    {75, TYPE_AS_NUMBER, 34, "__matmul__"},
    {76, TYPE_AS_NUMBER, 35, "__imatmul__"},
    {45, TYPE_AS_SEQUENCE, 0, "__len__"},
    {4, TYPE_AS_MAPPING, 0, "__len__"},
};

struct search {
    const struct data_words *data;
    bool is_in_extension;
    GElf_Shdr constants; // an extension's section .rodata
    table_entry_vec *out;
    const char *owner;
};

// The slots that this search looks at are numbered from 0. NULL after the last.
static const struct slot *slot_at(const struct search *search, size_t index)
{
    if (index < COUNT_OF(slots))
        return &slots[index];
    index -= COUNT_OF(slots);
    return search->is_in_extension && index < COUNT_OF(more_slots) ? &more_slots[index] : NULL;
}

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
    for (size_t i = 0; slot_at(search, i); i++) {
        const struct slot *slot = slot_at(search, i);
        const uint64_t *table =
            slot->table ? data_words_at(search->data, type[slot->table], slot->field + 1U) : type;
        if (table)
            add_entry(search, &table[slot->field], slot->name);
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
        for (size_t i = 0; slot_at(search, i); i++)
            if (slot[0] == slot_at(search, i)->id)
                add_entry(search, &slot[1], slot_at(search, i)->name);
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

static bool is_function(const struct search *search, uint64_t address)
{
    uint64_t start, end;
    return image_function_bounds(search->data->image, address, &start, &end) && start == address;
}

// Unlike a small number, which could also pass for an address in the library.
static bool may_point_to_text(const struct search *search, uint64_t address)
{
    bool is_constant = address - search->constants.sh_addr < search->constants.sh_size;
    return is_constant || data_words_at(search->data, address / WORD * WORD, 1);
}

static bool is_method(const struct search *search, const uint64_t *name)
{
    switch (name[METHOD_FLAGS] & ~(uint64_t)(METH_CLASS | METH_STATIC | METH_COEXIST)) {
    case METH_VARARGS:
    case METH_VARARGS | METH_KEYWORDS:
    case METH_NOARGS:
    case METH_O:
    case METH_FASTCALL:
    case METH_FASTCALL | METH_KEYWORDS:
    case METH_FASTCALL | METH_KEYWORDS | METH_METHOD:
        break;
    default:
        return false;
    }
    bool has_doc_or_null = !name[METHOD_DOC] || may_point_to_text(search, name[METHOD_DOC]);
    return has_doc_or_null && may_point_to_text(search, *name) &&
           is_function(search, name[METHOD_FUNCTION]) && name_at(search, *name);
}

// An extension can have megabytes of other data, so these two look closer than an interpreter needs.
static bool is_static_type(const struct search *search, const uint64_t *name)
{
    // The reference count is among these words, and the pointer to the type's own type is not yet set.
    bool has_object_header = (name[-3] || name[-4]) && !name[-2];
    if (!has_object_header || !may_be_static_type(search, name) || name[TYPE_DICT])
        return false;
    for (size_t i = 0; i < COUNT_OF(slots); i++) {
        uint64_t function = slots[i].table ? 0 : name[slots[i].field];
        if (function && !is_function(search, function))
            return false;
    }
    return true;
}

static bool is_type_spec(const struct search *search, const uint64_t *name)
{
    if (name[SPEC_FLAGS] > UINT32_MAX || !may_be_type_spec(search, name))
        return false;
    for (size_t count = 0; count <= HIGHEST_SLOT_ID; count++) {
        const uint64_t *slot =
            data_words_at(search->data, name[SPEC_SLOTS] + count * SLOT_WORDS * WORD, SLOT_WORDS);
        if (!slot || slot[0] > HIGHEST_SLOT_ID)
            return false;
        if (!slot[0])
            return !slot[1];
    }
    return false;
}

static bool has_module_slots(const struct search *search, const uint64_t *name)
{
    bool follows_zeros = !name[-1] && !name[-2] && !name[-MODULE_ZEROS_BEFORE];
    return follows_zeros && name[MODULE_STATE_SIZE] < LARGEST_OBJECT &&
           data_words_at(search->data, name[MODULE_SLOTS], SLOT_WORDS) && name_at(search, *name);
}

// Adds the functions that run when the module is imported.
static void add_module_slots(struct search *search, uint64_t address)
{
    for (size_t count = 0; count <= HIGHEST_SLOT_ID; count++) {
        const uint64_t *slot = data_words_at(search->data, address + count * SLOT_WORDS * WORD, SLOT_WORDS);
        if (!slot || !slot[0] || slot[0] > HIGHEST_SLOT_ID)
            return;
        if (slot[0] == SLOT_ID_MODULE_EXEC || slot[0] == SLOT_ID_MODULE_EXEC_FROM_3_15)
            add_entry(search, &slot[1], "<import>");
    }
}

void method_tables_find_in_extension(const struct data_words *data, table_entry_vec *out)
{
    enum { WORDS_AROUND = 4 }; // on each side of a name, these are read with no check of their place
    struct search search = {.data = data, .is_in_extension = true, .out = out};
    gelf_getshdr(image_section(data->image, ".rodata"), &search.constants);
    for (size_t i = WORDS_AROUND; i + WORDS_AROUND < data->words.count; i++) {
        const uint64_t *word = &data->words.at[i];
        if (!*word)
            continue;
        search.owner = NULL;
        if (is_method(&search, word))
            add_entry(&search, &word[METHOD_FUNCTION], name_at(&search, *word));
        else if (has_module_slots(&search, word))
            add_module_slots(&search, word[MODULE_SLOTS]);

        bool is_spec = is_type_spec(&search, word);
        search.owner = is_spec || is_static_type(&search, word) ? name_at(&search, *word) : NULL;
        if (!search.owner || !strchr(search.owner, '.'))
            continue;
        if (is_spec)
            add_type_spec(&search, word[SPEC_SLOTS]);
        else
            add_static_type(&search, word);
    }
}
