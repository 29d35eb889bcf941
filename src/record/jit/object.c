#include "record/jit/object.h"

#include "common/base/alloc.h"

// The file, while it is being given its addresses.
struct draft {
    unsigned char *bytes;
    size_t size;
    Elf64_Shdr *sections;
    size_t count;
};

static bool open_draft(struct draft *draft)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)draft->bytes;
    if (draft->size < sizeof *header || header->e_shoff % alignof(Elf64_Shdr) ||
        header->e_shoff > draft->size ||
        header->e_shnum > (draft->size - header->e_shoff) / sizeof(Elf64_Shdr))
        return false;
    draft->sections = (Elf64_Shdr *)(draft->bytes + header->e_shoff);
    draft->count = header->e_shnum;
    return true;
}

// NULL unless the section has that many bytes in the file from `offset`.
static unsigned char *bytes_in(const struct draft *draft, size_t index, uint64_t offset, uint64_t size)
{
    const Elf64_Shdr *section = index < draft->count ? &draft->sections[index] : NULL;
    if (!section || section->sh_type == SHT_NOBITS || section->sh_offset > draft->size ||
        section->sh_size > draft->size - section->sh_offset || offset > section->sh_size ||
        size > section->sh_size - offset)
        return NULL;
    return draft->bytes + section->sh_offset + offset;
}

static bool is_named(const struct draft *draft, const Elf64_Shdr *section, const char *name, size_t room)
{
    size_t length = strnlen(name, room);
    const unsigned char *its =
        bytes_in(draft, ((const Elf64_Ehdr *)draft->bytes)->e_shstrndx, section->sh_name, length + 1);
    return its && memcmp(its, name, length) == 0 && (!its[length] || length + 1 >= room);
}

static void place_sections(struct draft *draft, const struct wire_jit_section *placed, size_t count)
{
    for (const struct wire_jit_section *given = placed; given < placed + count; given++) {
        Elf64_Shdr *chosen = NULL;
        for (Elf64_Shdr *section = draft->sections; section < draft->sections + draft->count; section++)
            if (section->sh_flags & SHF_ALLOC && is_named(draft, section, given->name, sizeof given->name) &&
                (!chosen || section->sh_offset == given->file_offset))
                chosen = section;
        if (chosen)
            chosen->sh_addr = given->address;
    }
}

// In a relocatable file a symbol's value counts from its section.
static void place_symbols(const struct draft *draft, size_t table)
{
    Elf64_Sym symbol;
    for (uint64_t at = 0; bytes_in(draft, table, at, sizeof symbol); at += sizeof symbol) {
        unsigned char *place = bytes_in(draft, table, at, sizeof symbol);
        memcpy(&symbol, place, sizeof symbol);
        if (symbol.st_shndx < draft->count && draft->sections[symbol.st_shndx].sh_flags & SHF_ALLOC)
            symbol.st_value += draft->sections[symbol.st_shndx].sh_addr;
        memcpy(place, &symbol, sizeof symbol);
    }
}

// Only the kinds that DWARF and CFI use.
static void relocate(const struct draft *draft, size_t table)
{
    static const struct {
        uint32_t type, size;
        bool is_relative;
    } kinds[] = {{R_X86_64_64, 8, false},     {R_X86_64_32, 4, false},     {R_X86_64_PC64, 8, true},
                 {R_X86_64_PC32, 4, true},    {R_AARCH64_ABS64, 8, false}, {R_AARCH64_ABS32, 4, false},
                 {R_AARCH64_PREL64, 8, true}, {R_AARCH64_PREL32, 4, true}};
    size_t target = draft->sections[table].sh_info, symbols = draft->sections[table].sh_link;
    if (target >= draft->count || draft->sections[target].sh_flags & SHF_EXECINSTR)
        return;
    Elf64_Rela change;
    Elf64_Sym symbol;
    for (uint64_t at = 0; bytes_in(draft, table, at, sizeof change); at += sizeof change) {
        memcpy(&change, bytes_in(draft, table, at, sizeof change), sizeof change);
        const unsigned char *its_symbol =
            bytes_in(draft, symbols, ELF64_R_SYM(change.r_info) * sizeof symbol, sizeof symbol);
        for (size_t i = 0; its_symbol && i < COUNT_OF(kinds); i++) {
            unsigned char *place = bytes_in(draft, target, change.r_offset, kinds[i].size);
            if (!place || kinds[i].type != ELF64_R_TYPE(change.r_info))
                continue;
            memcpy(&symbol, its_symbol, sizeof symbol);
            uint64_t value = symbol.st_value + (uint64_t)change.r_addend -
                             (kinds[i].is_relative ? draft->sections[target].sh_addr + change.r_offset : 0);
            memcpy(place, &value, kinds[i].size);
        }
    }
}

static bool holds_code(const Elf64_Shdr *section)
{
    return section->sh_flags & SHF_EXECINSTR && section->sh_addr && section->sh_size &&
           section->sh_size < UINT64_MAX - section->sh_addr;
}

struct jit_object *jit_object_new(const void *bytes, size_t size, const struct wire_jit_section *placed,
                                  size_t placed_count)
{
    SCOPED(drop_memory) unsigned char *copy = alloc_copy(bytes, size);
    struct draft draft = {.bytes = copy, .size = size};
    if (!open_draft(&draft))
        return NULL;
    place_sections(&draft, placed, placed_count);
    SCOPED(drop_jit_object) struct jit_object *object = NEW(struct jit_object);
    object->holders = 1;
    for (const Elf64_Shdr *section = draft.sections; section < draft.sections + draft.count; section++)
        if (holds_code(section))
            vec_push(&object->code, {section->sh_addr, section->sh_addr + section->sh_size});
    bool is_relocatable = ((const Elf64_Ehdr *)copy)->e_type == ET_REL;
    for (size_t i = 0; is_relocatable && object->code.count && i < draft.count; i++) {
        if (!draft.sections[i].sh_addr && is_named(&draft, &draft.sections[i], ".eh_frame", SIZE_MAX / 2))
            draft.sections[i].sh_addr = object->code.at[0].start; // within reach of 32 bits
        if (draft.sections[i].sh_type == SHT_SYMTAB)
            place_symbols(&draft, i);
    }
    for (size_t i = 0; is_relocatable && i < draft.count; i++)
        if (draft.sections[i].sh_type == SHT_RELA)
            relocate(&draft, i);
    object->image = image_open_memory(copy, size);
    return object->image ? MOVE(object) : NULL;
}

void jit_object_read(struct jit_object *object)
{
    if (object->is_read)
        return;
    object->is_read = true;
    symbol_table_add(&object->symbols, object->image);
    symbol_table_sort(&object->symbols);
    object->cfi = dwarf_getcfi_elf(object->image->elf);
    object->debug_info = debug_info_open(object->image);
}

size_t jit_object_copy_code(const struct jit_object *object, uint64_t address, void *out, size_t size)
{
    struct draft file = {.bytes = object->image->bytes, .size = object->image->size};
    for (size_t i = 0; open_draft(&file) && i < file.count; i++) {
        uint64_t within = address - file.sections[i].sh_addr;
        if (!holds_code(&file.sections[i]) || within >= file.sections[i].sh_size)
            continue;
        size = MIN(size, file.sections[i].sh_size - within);
        const unsigned char *code = bytes_in(&file, i, within, size);
        if (code)
            memcpy(out, code, size);
        return code ? size : 0;
    }
    return 0;
}

void drop_jit_object(struct jit_object **variable)
{
    struct jit_object *object = *variable;
    if (!object || --object->holders)
        return;
    debug_info_free(object->debug_info);
    dwarf_cfi_end(object->cfi);
    symbol_table_fini(&object->symbols);
    image_free(object->image);
    vec_fini(&object->code);
    free(object);
}
