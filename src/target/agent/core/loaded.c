#include "target/agent/core/loaded.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/base/numbers.h"
#include "common/base/system_call.h"
#include "target/agent/core/safe_read.h"

// The loader gives the program itself no name.
static bool is_only_python(const char *path)
{
    char program[PATH_MAX] = {0};
    if (!*path)
        SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1);
    const char *name = *path ? path : program;
    const char *slash = strrchr(name, '/');
    if (slash)
        name = slash + 1;
    return strncmp(name, "libpython3", 10) == 0 || strncmp(name, "python", 6) == 0;
}

bool loaded_program_is_python(void)
{
    return is_only_python("");
}

struct search {
    uint64_t inside;
    struct loaded found;
};

static int take_if_it_holds(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    struct loaded span = {.start = UINT64_MAX};
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_LOAD) {
            span.start = MIN(span.start, object->dlpi_addr + segment->p_vaddr);
            span.end = MAX(span.end, object->dlpi_addr + segment->p_vaddr + segment->p_memsz);
        }
    }
    if (!loaded_holds(&span, search->inside))
        return false;
    search->found =
        (struct loaded){span.start, span.end, is_only_python(object->dlpi_name), object->dlpi_name};
    return true;
}

struct loaded loaded_find(const void *inside)
{
    struct search search = {.inside = (uint64_t)inside};
    dl_iterate_phdr(take_if_it_holds, &search);
    return search.found;
}

// Whether a table of program headers can be read at that address, and names this dynamic segment.
static bool lists_dynamic_segment(uint64_t table, size_t count, uint64_t dynamic_address)
{
    bool is_listed = false;
    for (size_t i = 0; i < count; i++) {
        ElfW(Phdr) segment;
        if (safe_read_prefix(table + i * sizeof segment, &segment, sizeof segment) != sizeof segment)
            return false;
        is_listed |= segment.p_type == PT_DYNAMIC && segment.p_vaddr == dynamic_address;
    }
    return is_listed;
}

bool loaded_find_headers(const void *inside, struct loaded_headers *out)
{
    Dl_info found;
    struct link_map *map = NULL;
    if (!dladdr1(inside, &found, (void **)&map, RTLD_DL_LINKMAP) || !map || !map->l_ld)
        return false;
    out->dynamic = (ElfW(Phdr)){.p_type = PT_DYNAMIC, .p_vaddr = (uint64_t)map->l_ld - map->l_addr};
    out->object = (struct dl_phdr_info){
        .dlpi_addr = map->l_addr, .dlpi_name = map->l_name, .dlpi_phdr = &out->dynamic, .dlpi_phnum = 1};

    ElfW(Ehdr) header = {0};
    safe_read_prefix((uint64_t)found.dli_fbase, &header, sizeof header);
    uint64_t table = (uint64_t)found.dli_fbase + header.e_phoff;
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
        lists_dynamic_segment(table, header.e_phnum, out->dynamic.p_vaddr)) {
        out->object.dlpi_phdr = (const void *)table;
        out->object.dlpi_phnum = header.e_phnum;
    }
    return true;
}

bool loaded_is_program(const void *address)
{
    struct loaded program = loaded_find((const void *)getauxval(AT_ENTRY));
    return loaded_holds(&program, (uint64_t)address);
}

bool loaded_is_agent(const void *address)
{
    // The linker provides these two.
    extern const char __ehdr_start[] __attribute__((visibility("hidden"))),
        _end[] __attribute__((visibility("hidden")));
    return (const char *)address >= __ehdr_start && (const char *)address < _end;
}
