#include "agent/bypass.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "agent/blocking.h"

// The linker provides these two.
extern const char __ehdr_start[] __attribute__((visibility("hidden"))),
    __etext[] __attribute__((visibility("hidden")));

struct imports {
    uint64_t base, read_only_start, read_only_end;
    uint64_t entries[DT_NUM];
};

static const void *table_at(const struct imports *imports, int tag)
{
    uint64_t address = imports->entries[tag]; // which most loaders have relocated
    return (const void *)(address < imports->base ? address + imports->base : address);
}

// NULL unless the interpreter would call our wrapper: another preloaded library may come first.
static blocking_call *function_behind(const char *name)
{
    bool is_of_mutex = strcmp(name, "pthread_mutex_lock") == 0 || strcmp(name, "pthread_mutex_unlock") == 0;
    blocking_call *next = is_of_mutex || (!agent.setting.records_waits && strncmp(name, "wait", 4) != 0)
                              ? blocking_find(name)
                              : NULL;
    const char *bound = next ? dlsym(RTLD_DEFAULT, name) : NULL;
    return bound >= __ehdr_start && bound < __etext ? next : NULL;
}

static void rebind(const struct imports *imports, int table_tag, int size_tag)
{
    const ElfW(Rela) *table = table_at(imports, table_tag);
    const ElfW(Sym) *symbols = table_at(imports, DT_SYMTAB);
    const char *names = table_at(imports, DT_STRTAB);
    uint64_t page_size = getauxval(AT_PAGESZ);
    for (size_t i = 0; i < imports->entries[size_tag] / sizeof *table; i++) {
        uint64_t type = ELF64_R_TYPE(table[i].r_info), slot = imports->base + table[i].r_offset,
                 page = slot & -page_size;
        blocking_call *next = type == ARCH_JUMP_SLOT || type == ARCH_GLOBAL_DATA
                                  ? function_behind(names + symbols[ELF64_R_SYM(table[i].r_info)].st_name)
                                  : NULL;
        bool is_read_only =
            page >= (imports->read_only_start & -page_size) && page < (imports->read_only_end & -page_size);
        if (!next || (is_read_only && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0))
            continue;
        *(blocking_call **)slot = next;
        if (is_read_only)
            mprotect((void *)page, page_size, PROT_READ);
    }
}

static int rebind_if_interpreter(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct imports imports = {.base = object->dlpi_addr};
    const ElfW(Dyn) *dynamic = NULL;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_DYNAMIC)
            dynamic = (const ElfW(Dyn) *)(imports.base + segment->p_vaddr);
        if (segment->p_type == PT_GNU_RELRO)
            imports.read_only_end =
                (imports.read_only_start = imports.base + segment->p_vaddr) + segment->p_memsz;
    }
    if (!dynamic || !python_has_code_at((uint64_t)dynamic))
        return false;
    for (; dynamic->d_tag != DT_NULL; dynamic++)
        if (dynamic->d_tag > 0 && dynamic->d_tag < DT_NUM)
            imports.entries[dynamic->d_tag] = dynamic->d_un.d_val;
    rebind(&imports, DT_JMPREL, DT_PLTRELSZ);
    rebind(&imports, DT_RELA, DT_RELASZ);
    return true;
}

void bypass_wrappers(void)
{
    // A program that has Python linked in has mutexes of its own.
    if (python_runtime() && python_image.is_only_python)
        dl_iterate_phdr(rebind_if_interpreter, NULL);
}
