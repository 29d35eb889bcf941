#include "native/symbols/symbol_table.h"

#include <string.h>

#include "common/base/numbers.h"

static void add_symbol(void *context, const char *name, const Elf64_Sym *symbol)
{
    struct symbol_table *table = context;
    int type = ELF64_ST_TYPE(symbol->st_info);
    bool local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
    // Assembly often leaves the type out. Local symbols without one are labels.
    if (type != STT_FUNC && type != STT_GNU_IFUNC && (type != STT_NOTYPE || local))
        return;
    // Among aliases, one with a size is best, then a global one, then the one with the fewest leading
    // underscores.
    int rank = (symbol->st_size ? 0 : 64) + (local ? 16 : 0) + (int)MIN(strspn(name, "_"), 15);
    vec_push(&table->symbols, {symbol->st_value, symbol->st_size, name, rank});
}

void symbol_table_add(struct symbol_table *table, const struct image *image)
{
    image_each_symbol(image, SHT_SYMTAB, add_symbol, table);
    image_each_symbol(image, SHT_DYNSYM, add_symbol, table);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    size_t a_length = strcspn(a->name, "@"), b_length = strcspn(b->name, "@");
    return a_length != b_length ? COMPARE(a_length, b_length) : strcmp(a->name, b->name);
}

void symbol_table_sort(struct symbol_table *table)
{
    vec_sort(&table->symbols, compare_symbols);
    size_t kept = 0;
    vec_each (symbol, &table->symbols) {
        const struct symbol *last = kept ? &table->symbols.at[kept - 1] : NULL;
        bool is_label_inside_last = last && !symbol->size && symbol->address < last->address + last->size;
        if (!last || (symbol->address != last->address && !is_label_inside_last))
            table->symbols.at[kept++] = *symbol;
    }
    table->symbols.count = kept;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address,
                                       uint64_t not_before)
{
    size_t low = 0, high = table->symbols.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table->symbols.at[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;
    const struct symbol *symbol = &table->symbols.at[low - 1];
    bool covers = symbol->size ? address - symbol->address < symbol->size : symbol->address >= not_before;
    return covers ? symbol : NULL;
}

void symbol_table_fini(struct symbol_table *table)
{
    vec_fini(&table->symbols);
}
