#include "target/agent/core/imports.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/arch/arch.h"

struct tables {
    const struct dl_phdr_info *object;
    uint64_t entries[DT_NUM], gnu_hash, versions, needed_versions;
    uint64_t relative_count; // so many relocations at the start of DT_RELA name no symbol
};

// An entry in the table of versions is an index, and a flag for a version that is not the default.
enum { FIRST_VERSION = 2, VERSION_INDEX = 0x7fff, VERSION_IS_HIDDEN = 0x8000 };

// The words at the start of a GNU hash table.
enum { BUCKET_COUNT, FIRST_SYMBOL, FILTER_WORDS, HEADER = 4 };

static const ElfW(Phdr) * segment_with(const struct dl_phdr_info *object, uint32_t type, uint64_t address)
{
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++)
        if (segment->p_type == type &&
            (type != PT_LOAD || address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz))
            return segment;
    return NULL;
}

static struct tables read_tables(const struct dl_phdr_info *object)
{
    struct tables tables = {.object = object};
    const ElfW(Phdr) *segment = segment_with(object, PT_DYNAMIC, 0);
    for (const ElfW(Dyn) *entry = segment ? (const ElfW(Dyn) *)(object->dlpi_addr + segment->p_vaddr) : NULL;
         entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
            tables.entries[entry->d_tag] = entry->d_un.d_val;
        if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = entry->d_un.d_val;
        if (entry->d_tag == DT_RELACOUNT)
            tables.relative_count = entry->d_un.d_val;
        if (entry->d_tag == DT_VERSYM)
            tables.versions = entry->d_un.d_val;
        if (entry->d_tag == DT_VERNEED)
            tables.needed_versions = entry->d_un.d_val;
    }
    return tables;
}

// Most loaders have relocated these addresses.
static const void *table_at(const struct tables *tables, uint64_t address)
{
    return (const void *)(address < tables->object->dlpi_addr ? address + tables->object->dlpi_addr
                                                              : address);
}

static bool is_in_relro(const struct dl_phdr_info *object, uint64_t address)
{
    const ElfW(Phdr) *segment = segment_with(object, PT_GNU_RELRO, 0);
    uint64_t mask = -getauxval(AT_PAGESZ);
    uint64_t start = segment ? object->dlpi_addr + segment->p_vaddr : 0;
    return segment && address >= (start & mask) && address < ((start + segment->p_memsz) & mask);
}

static const char *needed_version(const struct tables *tables, uint64_t symbol_index)
{
    if (!tables->versions || !tables->needed_versions)
        return NULL;
    const ElfW(Versym) *versions = table_at(tables, tables->versions);
    const char *names = table_at(tables, tables->entries[DT_STRTAB]);
    for (const ElfW(Verneed) *library = table_at(tables, tables->needed_versions);;
         library = (const void *)((const char *)library + library->vn_next)) {
        const ElfW(Vernaux) *version = (const void *)((const char *)library + library->vn_aux);
        for (int i = 0; i < library->vn_cnt; i++) {
            if (version->vna_other == (versions[symbol_index] & VERSION_INDEX))
                return names + version->vna_name;
            version = (const void *)((const char *)version + version->vna_next);
        }
        if (!library->vn_next)
            return NULL;
    }
}

static void visit_table(const struct tables *tables, int table_tag, int size_tag,
                        void (*visit)(void *context, const struct import *import), void *context)
{
    const struct dl_phdr_info *object = tables->object;
    const ElfW(Rela) *table = table_at(tables, tables->entries[table_tag]);
    const ElfW(Sym) *symbols = table_at(tables, tables->entries[DT_SYMTAB]);
    const char *names = table_at(tables, tables->entries[DT_STRTAB]);
    size_t first = table_tag == DT_RELA ? tables->relative_count : 0;
    for (size_t i = first; i < tables->entries[size_tag] / sizeof *table; i++) {
        uint64_t type = ELF64_R_TYPE(table[i].r_info);
        uint64_t address = object->dlpi_addr + table[i].r_offset;
        if (type != ARCH_JUMP_SLOT && type != ARCH_GLOBAL_DATA && type != ARCH_ABSOLUTE)
            continue;
        const ElfW(Phdr) *segment = segment_with(object, PT_LOAD, address);
        if (!segment || !(segment->p_flags & PF_W) || address % sizeof address)
            continue;
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        uint64_t *word = (uint64_t *)address;
        bool is_defined_here = symbol->st_shndx != SHN_UNDEF && *word == object->dlpi_addr + symbol->st_value;
        struct import import = {
            .name = names + symbol->st_name,
            .version =
                symbol->st_shndx == SHN_UNDEF ? needed_version(tables, ELF64_R_SYM(table[i].r_info)) : NULL,
            .word = word,
            .is_protected = is_in_relro(object, address),
            .is_unbound = type == ARCH_JUMP_SLOT && !is_defined_here && segment_with(object, PT_LOAD, *word),
        };
        visit(context, &import);
    }
}

void imports_each(const struct dl_phdr_info *object,
                  void (*visit)(void *context, const struct import *import), void *context)
{
    struct tables tables = read_tables(object);
    visit_table(&tables, DT_JMPREL, DT_PLTRELSZ, visit, context);
    visit_table(&tables, DT_RELA, DT_RELASZ, visit, context);
}

// The next symbol in the same bucket of a GNU hash table, or 0. The lowest bit of a chain's entry marks its
// end.
static uint32_t next_in_chain(const uint32_t *header, const uint32_t *chains, uint32_t index)
{
    return chains[index - header[FIRST_SYMBOL]] & 1 ? 0 : index + 1;
}

void imports_each_export(const struct dl_phdr_info *object, void (*visit)(const struct exported *function))
{
    struct tables tables = read_tables(object);
    if (!tables.gnu_hash || !tables.versions)
        return;
    const uint32_t *header = table_at(&tables, tables.gnu_hash);
    const uint32_t *buckets = header + HEADER + 2 * (size_t)header[FILTER_WORDS];
    const uint32_t *chains = buckets + header[BUCKET_COUNT];
    const ElfW(Sym) *symbols = table_at(&tables, tables.entries[DT_SYMTAB]);
    const char *names = table_at(&tables, tables.entries[DT_STRTAB]);
    ElfW(Versym) *versions = (void *)table_at(&tables, tables.versions);
    for (const uint32_t *bucket = buckets; bucket < chains; bucket++) {
        for (uint32_t index = *bucket; index; index = next_in_chain(header, chains, index)) {
            if (ELF64_ST_TYPE(symbols[index].st_info) != STT_FUNC || !symbols[index].st_value)
                continue;
            bool is_hidden = versions[index] & VERSION_IS_HIDDEN;
            bool is_first = (versions[index] & VERSION_INDEX) == FIRST_VERSION;
            visit(&(struct exported){.name = names + symbols[index].st_name,
                                     .address = object->dlpi_addr + symbols[index].st_value,
                                     .is_outdated = is_hidden && is_first,
                                     .is_withheld = is_hidden && !is_first,
                                     .version = &versions[index]});
        }
    }
}

static uint32_t gnu_hash_of(const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return hash;
}

uint64_t imports_find_export(const struct dl_phdr_info *object, const char *name)
{
    struct tables tables = read_tables(object);
    const uint32_t *header = tables.gnu_hash ? table_at(&tables, tables.gnu_hash) : NULL;
    if (!header || !header[BUCKET_COUNT])
        return 0;
    const uint32_t *buckets = header + HEADER + 2 * (size_t)header[FILTER_WORDS];
    const uint32_t *chains = buckets + header[BUCKET_COUNT];
    const ElfW(Sym) *symbols = table_at(&tables, tables.entries[DT_SYMTAB]);
    const char *names = table_at(&tables, tables.entries[DT_STRTAB]);
    uint32_t first = buckets[gnu_hash_of(name) % header[BUCKET_COUNT]];
    for (uint32_t index = first; index; index = next_in_chain(header, chains, index))
        if (symbols[index].st_shndx != SHN_UNDEF && strcmp(names + symbols[index].st_name, name) == 0)
            return object->dlpi_addr + symbols[index].st_value;
    return 0;
}

bool imports_object_holds(const struct dl_phdr_info *object, uint64_t address)
{
    return segment_with(object, PT_LOAD, address) != NULL;
}

void imports_remove_version(const struct exported *function)
{
    long size = (long)getauxval(AT_PAGESZ), page = (long)function->version & -size;
    if (arch_system_call(SYS_mprotect, page, size, PROT_READ | PROT_WRITE, 0, 0, 0) == 0) {
        *function->version = VER_NDX_GLOBAL;
        arch_system_call(SYS_mprotect, page, size, PROT_READ, 0, 0, 0);
    }
}

bool imports_replace(uint64_t *word, bool is_protected, uint64_t from, uint64_t to)
{
    long size = (long)getauxval(AT_PAGESZ), page = (long)word & -size;
    if (is_protected && arch_system_call(SYS_mprotect, page, size, PROT_READ | PROT_WRITE, 0, 0, 0) != 0)
        return false;
    bool replaced = __atomic_compare_exchange_n(word, &from, to, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    if (is_protected)
        arch_system_call(SYS_mprotect, page, size, PROT_READ, 0, 0, 0);
    return replaced;
}
