#include "native/symbols/entry_points.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "native/symbols/built_in_modules.h"
#include "native/symbols/method_tables.h"

enum { MOST_NAMES = 2 };

static void note_module_export(void *context, const char *name, const Elf64_Sym *symbol)
{
    (void)symbol;
    bool *is_extension = context;
    *is_extension |= text_starts_with(name, "PyInit") || text_starts_with(name, "PyModExport");
}

// By function, and for each function those with an owner first.
static int compare_entries(const void *left, const void *right)
{
    const struct table_entry *a = left, *b = right;
    if (*a->word != *b->word)
        return COMPARE(*a->word, *b->word);
    if (!a->owner != !b->owner)
        return a->owner ? -1 : 1;
    int order = strcmp(a->name, b->name);
    return order || !a->owner ? order : strcmp(a->owner, b->owner);
}

// Sorts the entries. Keeps each name of a function once, with its owner if any entry has that.
static void remove_repeats(table_entry_vec *entries)
{
    vec_sort(entries, compare_entries);
    size_t kept = 0;
    vec_each (entry, entries) {
        size_t names = 0;
        bool is_repeat = false;
        for (; names < kept && *entries->at[kept - 1 - names].word == *entry->word; names++) {
            const struct table_entry *earlier = &entries->at[kept - 1 - names];
            bool adds_no_owner = !entry->owner || strcmp(entry->owner, earlier->owner) == 0;
            is_repeat |= adds_no_owner && strcmp(entry->name, earlier->name) == 0;
        }
        // One name more than is shown tells that there are others.
        if (!is_repeat && names <= MOST_NAMES)
            entries->at[kept++] = *entry;
    }
    entries->count = kept;
}

// Cython compiles a function with fused types once for each type, as "__pyx_fuse_1_0NAME" and so on.
static const char *without_specialization(const char *name)
{
    if (!text_starts_with(name, "__pyx_fuse_"))
        return name;
    name += strlen("__pyx_fuse");
    while (name[0] == '_' && isdigit((unsigned char)name[1]))
        name += 1 + strspn(name + 1, "0123456789");
    return name;
}

static void add_name(buffer *out, const struct table_entry *entry)
{
    const char *dot = entry->owner ? strrchr(entry->owner, '.') : NULL;
    if (dot)
        buffer_printf(out, "%s.", dot + 1);
    buffer_add_text(out, without_specialization(entry->name));
}

// Finds the names that several functions have with no owner to tell them apart. Cython lists the methods of
// ordinary classes in that way.
static void find_ambiguous_names(const table_entry_vec *entries, struct interner *out)
{
    SCOPED(interner_fini) struct interner seen = {0};
    vec_each (entry, entries) {
        bool is_first = true;
        if (!entry->owner)
            intern(&seen, entry->name, strlen(entry->name), &is_first);
        if (!is_first)
            intern_text(out, entry->name);
    }
}

// `entries` are all those of one function.
static void add_function(struct entry_points *points, const struct table_entry *entries, size_t count,
                         const struct interner *ambiguous_names)
{
    SCOPED(drop_vec) buffer name = {0};
    add_name(&name, &entries[0]);
    if (count > 1)
        buffer_add_text(&name, NAME_ALTERNATIVE);
    if (count > MOST_NAMES)
        buffer_add_text(&name, "others");
    else if (count > 1)
        add_name(&name, &entries[1]);
    if (!entries->owner && interned_id(ambiguous_names, entries->name, strlen(entries->name)))
        buffer_printf(&name, ENTRY_POINT_ADDRESS "%" PRIx64, *entries->word);
    if (name.count)
        idmap_put(&points->by_start, *entries->word, intern(&points->names, name.at, name.count, NULL));
}

void entry_points_init(struct entry_points *points, const struct image *library)
{
    *points = (struct entry_points){0};
    bool is_extension = false;
    image_each_symbol(library, SHT_DYNSYM, note_module_export, &is_extension);
    if (!is_extension)
        return;
    SCOPED(data_words_fini) struct data_words data = {0};
    SCOPED(drop_vec) table_entry_vec entries = {0};
    SCOPED(interner_fini) struct interner ambiguous_names = {0};
    data_words_init(&data, library);
    method_tables_find_in_extension(&data, &entries);
    remove_repeats(&entries);
    find_ambiguous_names(&entries, &ambiguous_names);
    for (size_t first = 0, end = 0; first < entries.count; first = end) {
        while (end < entries.count && *entries.at[end].word == *entries.at[first].word)
            end++;
        add_function(points, &entries.at[first], end - first, &ambiguous_names);
    }
}

const char *entry_points_find(const struct entry_points *points, uint64_t start)
{
    uint32_t id = idmap_get(&points->by_start, start);
    return id ? interned_at(&points->names, id).bytes : NULL;
}

void entry_points_fini(struct entry_points *points)
{
    idmap_fini(&points->by_start);
    interner_fini(&points->names);
}
