#include "record/attach/objects.h"

#include <elf.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "record/stacks/maps_line.h"

enum { MOST_SEGMENTS = 64, MOST_ENTRIES = 512, LONGEST_CHAIN = 256, LONGEST_NAME = 128 };

void remote_objects_fini(struct remote_objects *objects)
{
    vec_each (object, &objects->list)
        free(object->path);
    vec_fini(&objects->list);
    vec_fini(&objects->code_lines);
}

// An object is a run of mappings of one file, from its start, with code among them.
static void add_mapping(struct remote_objects *objects, const struct maps_line *line, uint64_t program_inode)
{
    struct remote_object *last = objects->list.count ? &objects->list.at[objects->list.count - 1] : NULL;
    bool goes_on = last && last->inode == line->inode && (line->offset || !last->code_end) &&
                   (line->offset || last->end == line->start) && strcmp(last->path, line->path) == 0;
    if (!goes_on && (line->offset || !(line->inode || strcmp(line->path, "[vdso]") == 0)))
        return;
    if (!goes_on) {
        if (last && !last->code_end)
            free(last->path);
        else
            last = vec_slot(&objects->list, objects->list.count);
        *last = (struct remote_object){.start = line->start,
                                       .inode = line->inode,
                                       .path = alloc_text(line->path),
                                       .is_program = (uint32_t)line->inode == (uint32_t)program_inode};
    }
    last->end = line->end;
    if (line->is_code && !last->code_end) {
        last->code_start = line->start;
        last->code_end = line->end;
        last->code_offset = line->offset;
    }
}

void remote_objects_read(struct remote_objects *objects, int proc_fd, pid_t tid)
{
    remote_objects_fini(objects);
    objects->tid = tid;
    SCOPED(drop_vec) buffer maps = {0};
    SCOPED(drop_memory) char *maps_file = alloc_printf("task/%d/maps", tid);
    SCOPED(drop_memory) char *program_link = alloc_printf("task/%d/exe", tid);
    struct stat program = {0};
    fstatat(proc_fd, program_link, &program, 0);
    proc_read_whole(proc_fd, maps_file, &maps);
    char *rest;
    for (char *text = strtok_r(maps.at, "\n", &rest); text; text = strtok_r(NULL, "\n", &rest)) {
        const char *permissions = strchr(text, ' ');
        if (permissions && strlen(permissions) > 3 && permissions[3] == 'x')
            buffer_printf(&objects->code_lines, "%s\n", text);
        struct maps_line line;
        if (maps_parse_line(text, &line))
            add_mapping(objects, &line, program.st_ino);
    }
}

static bool copy(const struct remote_objects *objects, uint64_t address, void *out, size_t size)
{
    return proc_read_memory(objects->tid, address, out, size) == size;
}

static void read_tables(const struct remote_objects *objects, struct remote_object *object)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    object->was_read = true;
    if (!object->code_end || !copy(objects, object->start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > MOST_SEGMENTS ||
        !copy(objects, object->start + header.e_phoff, segments, header.e_phnum * sizeof *segments))
        return;
    const Elf64_Phdr *dynamic = NULL;
    for (const Elf64_Phdr *segment = segments + header.e_phnum; segment-- > segments;) {
        if (segment->p_type == PT_LOAD)
            object->bias = object->start - (segment->p_vaddr - segment->p_offset);
        if (segment->p_type == PT_DYNAMIC)
            dynamic = segment;
    }
    Elf64_Dyn entries[MOST_ENTRIES];
    size_t size = dynamic ? proc_read_memory(objects->tid, object->bias + dynamic->p_vaddr, entries,
                                             MIN(dynamic->p_memsz, sizeof entries))
                          : 0;
    for (const Elf64_Dyn *entry = entries; entry < entries + size / sizeof *entry && entry->d_tag; entry++) {
        // glibc's loader relocates these, once it has got that far.
        uint64_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < object->bias ? object->bias : 0);
        object->symbols = entry->d_tag == DT_SYMTAB ? address : object->symbols;
        object->names = entry->d_tag == DT_STRTAB ? address : object->names;
        object->gnu_hash = entry->d_tag == DT_GNU_HASH ? address : object->gnu_hash;
    }
}

static uint64_t address_if_named(const struct remote_objects *objects, const struct remote_object *object,
                                 uint64_t index, const char *name)
{
    Elf64_Sym symbol;
    char its_name[LONGEST_NAME];
    size_t size = strlen(name) + 1;
    return size <= sizeof its_name &&
                   copy(objects, object->symbols + index * sizeof symbol, &symbol, sizeof symbol) &&
                   symbol.st_shndx != SHN_UNDEF &&
                   copy(objects, object->names + symbol.st_name, its_name, size) &&
                   memcmp(its_name, name, size) == 0
               ? object->bias + symbol.st_value
               : 0;
}

uint64_t remote_object_symbol(const struct remote_objects *objects, struct remote_object *object,
                              const char *name)
{
    if (!object->was_read)
        read_tables(objects, object);
    struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    } table;
    if (!object->gnu_hash || !copy(objects, object->gnu_hash, &table, sizeof table) || !table.bucket_count)
        return 0;
    uint32_t hash = 5381, index, link;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    uint64_t buckets = object->gnu_hash + sizeof table + table.filter_words * sizeof(uint64_t),
             chains = buckets + table.bucket_count * sizeof link;
    if (!copy(objects, buckets + hash % table.bucket_count * sizeof index, &index, sizeof index))
        return 0;
    for (int steps = 0;
         index && index >= table.first_symbol && steps < LONGEST_CHAIN &&
         copy(objects, chains + (index - table.first_symbol) * sizeof link, &link, sizeof link);
         steps++, index++) {
        uint64_t address = (link | 1) == (hash | 1) ? address_if_named(objects, object, index, name) : 0;
        if (address || link & 1)
            return address;
    }
    return 0;
}

struct remote_object *remote_objects_with(const struct remote_objects *objects, const char *name)
{
    vec_each (object, &objects->list)
        if (remote_object_symbol(objects, object, name))
            return object;
    return NULL;
}

struct remote_object *remote_objects_at(const struct remote_objects *objects, uint64_t address)
{
    vec_each (object, &objects->list)
        if (address >= object->start && address < object->end)
            return object;
    return NULL;
}

struct remote_object *remote_objects_find_python(const struct remote_objects *objects,
                                                 struct cpython_symbols *out)
{
    struct remote_object *python = remote_objects_with(objects, cpython_symbol_names[CPYTHON_IS_INITIALIZED]);
    for (int i = 0; python && i < CPYTHON_SYMBOL_COUNT; i++) {
        out->address[i] = 0;
        vec_each (object, &objects->list) // the loader may have copied a variable into the program
            if (object->is_program)
                out->address[i] = remote_object_symbol(objects, object, cpython_symbol_names[i]);
        if (!out->address[i])
            out->address[i] = remote_object_symbol(objects, python, cpython_symbol_names[i]);
    }
    return python;
}
