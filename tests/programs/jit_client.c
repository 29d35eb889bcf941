// Copies the code of an object file into memory of its own, says so in one of four ways, and runs it.
#include <elf.h>
#include <fcntl.h>
#include <ittnotify.h>
#include <jitprofiling.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static unsigned char object[1 << 16] __attribute__((aligned(8)));
static size_t object_size;
static Elf64_Shdr *text;
static char *code;

void load(const char *path)
{
    object_size = (size_t)read(open(path, O_RDONLY), object, sizeof object);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object;
    for (text = (Elf64_Shdr *)(object + header->e_shoff); !(text->sh_flags & SHF_EXECINSTR);)
        text++;
    code = mmap(NULL, text->sh_size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, object + text->sh_offset, text->sh_size);
    __builtin___clear_cache(code, code + text->sh_size);
}

void unload(void)
{
    munmap(code, text->sh_size);
}

static void called_back(void)
{
    count_to(200000);
}

void run(double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        for (int i = 0; i < 10; i++)
            ((void (*)(long, void (*)(void)))code)(1000000, called_back);
}

int by_api(char *name)
{
    LineNumberInfo lines[] = {{0, 0}, {1, 2}, {(unsigned)text->sh_size, 4}}; // each up to that offset
    iJIT_Method_Load method = {iJIT_GetNewMethodID(), name, code, (unsigned)text->sh_size, 3, lines, 0, NULL,
                               "formula.txt"};
    return iJIT_IsProfilingActive() && iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, &method);
}

int with_inlined(void)
{
    unsigned size = (unsigned)text->sh_size;
    iJIT_Method_Load_V2 outer = {iJIT_GetNewMethodID(), "outer", code, size, 0, NULL, NULL, NULL, "formulas"};
    iJIT_Method_Inline_Load inner = {
        iJIT_GetNewMethodID(), outer.method_id, "inner", code + 1, size - 1, 0, NULL, NULL, NULL};
    return iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2, &outer) &&
           iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_INLINE_LOAD_FINISHED, &inner);
}

void by_module_load(size_t size)
{
    __itt_section_info section = {".text", itt_section_type_text, 0, code, text->sh_size, text->sh_offset};
    __itt_module_object module = {
        1, __itt_id_make(code, 1), __itt_module_type_elf, "hash", object, size ? size : object_size, &section,
        1};
    __itt_module_load_with_sections(&module);
}

static struct {
    void *next, *previous;
    const void *file;
    uint64_t size;
} entry;

struct {
    uint32_t version, action;
    void *relevant_entry, *first_entry;
} descriptor __asm__("__jit_debug_descriptor") = {.version = 1};

void by_gdb_list(void)
{
    text->sh_addr = (uintptr_t)code;
    entry = (__typeof__(entry)){.file = object, .size = object_size};
    descriptor.relevant_entry = descriptor.first_entry = &entry;
}

void by_perf_map(const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "a");
    fprintf(map, "not a line of a map\n%lx %lx %s\n", (uintptr_t)code, text->sh_size, name);
    fclose(map);
}
