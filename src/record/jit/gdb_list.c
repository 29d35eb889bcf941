#include "record/jit/gdb_list.h"

#include "common/base/alloc.h"
#include "common/base/hash.h"
#include "common/base/proc.h"

#define DESCRIPTOR_SYMBOL "__jit_debug_descriptor"
enum {
    MOST_ENTRIES = 1 << 16,
    LARGEST_FILE = 256 << 20,
    MOST_BYTES_AT_ONCE = 1 << 30,
    SIGNATURE_SIZE = 8 << 10
};

struct descriptor {
    uint32_t version, action;
    uint64_t relevant_entry, first_entry;
};

struct entry {
    uint64_t next, previous, file, size;
};

static void note_descriptor(void *context, const char *name, const Elf64_Sym *symbol)
{
    if (strcmp(name, DESCRIPTOR_SYMBOL) == 0)
        *(uint64_t *)context = symbol->st_value;
}

static bool mentions_descriptor(const struct image *image, const char *section_name)
{
    Elf_Scn *section = image_section(image, section_name);
    const Elf_Data *names = section ? elf_rawdata(section, NULL) : NULL;
    return names && names->d_buf &&
           memmem(names->d_buf, names->d_size, DESCRIPTOR_SYMBOL, sizeof DESCRIPTOR_SYMBOL);
}

uint64_t gdb_list_find_in(const struct image *image)
{
    uint64_t address = 0;
    if (mentions_descriptor(image, ".dynstr"))
        image_each_symbol(image, SHT_DYNSYM, note_descriptor, &address);
    if (!address && mentions_descriptor(image, ".strtab"))
        image_each_symbol(image, SHT_SYMTAB, note_descriptor, &address);
    return address;
}

void gdb_lists_add(struct gdb_lists *lists, uint64_t descriptor)
{
    vec_each (known, &lists->descriptors)
        if (*known == descriptor)
            return;
    vec_push(&lists->descriptors, descriptor);
}

static bool read_whole(pid_t pid, uint64_t address, void *out, size_t size)
{
    return proc_read_memory(pid, address, out, size) == size;
}

// A freed entry's memory may serve for another. A file's names and addresses are at its end.
static uint64_t signature_of(pid_t pid, const struct entry *entry)
{
    char end[SIGNATURE_SIZE];
    size_t size = MIN(entry->size, sizeof end);
    return hash_bytes(entry->file, end, proc_read_memory(pid, entry->file + entry->size - size, end, size));
}

static bool add_file(pid_t pid, const struct entry *entry, struct jit_regions *regions)
{
    SCOPED(drop_memory) void *bytes = alloc_zeroed(entry->size + 1, 1);
    SCOPED(drop_jit_object)
    struct jit_object *object =
        read_whole(pid, entry->file, bytes, entry->size) ? jit_object_new(bytes, entry->size, NULL, 0) : NULL;
    if (object)
        jit_regions_add_object(regions, object);
    return object != NULL;
}

// Compilers add at the head, so the walk ends at the first entry that is known.
static bool read_list(struct gdb_lists *lists, uint64_t address, pid_t pid, struct jit_regions *regions)
{
    struct descriptor descriptor;
    if (!read_whole(pid, address, &descriptor, sizeof descriptor) || descriptor.version != 1)
        return false;
    SCOPED(drop_vec) VEC(struct entry) fresh = {0};
    uint64_t bytes = 0;
    for (struct entry entry = {.next = descriptor.first_entry};
         entry.next && fresh.count < MOST_ENTRIES && bytes < MOST_BYTES_AT_ONCE &&
         read_whole(pid, entry.next, &entry, sizeof entry);) {
        uint64_t signature = signature_of(pid, &entry);
        if (idmap_get(&lists->known, signature))
            break;
        idmap_put(&lists->known, signature, 1);
        if (entry.size <= LARGEST_FILE) {
            vec_push(&fresh, entry);
            bytes += entry.size;
        }
    }
    bool has_added = false;
    while (fresh.count)
        has_added |= add_file(pid, &fresh.at[--fresh.count], regions);
    return has_added;
}

bool gdb_lists_read(struct gdb_lists *lists, pid_t pid, struct jit_regions *regions)
{
    bool has_added = false;
    vec_each (descriptor, &lists->descriptors)
        has_added |= read_list(lists, *descriptor, pid, regions);
    return has_added;
}

void gdb_lists_fini(struct gdb_lists *lists)
{
    vec_fini(&lists->descriptors);
    idmap_fini(&lists->known);
}
