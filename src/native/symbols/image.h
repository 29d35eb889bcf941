// An "image" is an ELF file that is mapped whole into plait's memory. Addresses are the file's own. Once
// opened it does not change, so any thread may use it, except for `elf`, which belongs to the thread that
// opened it.
#pragma once
#include <gelf.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "common/base/vec.h"

struct image {
    int fd;     // -1 for one in memory, and when descriptors are scarce
    char *path; // NULL for one in memory
    struct stat status;
    unsigned char *bytes;
    size_t size;
    Elf *elf;
    Elf *spare_elf;                // for image_reopen, if the descriptor could not be kept
    VEC(void *) expanded_sections; // blocks that `elf` points to in place of compressed sections
    const Elf64_Phdr *segments;
    size_t segment_count;
    char build_id[129]; // in hex; empty without one
};

// NULL unless it is a 64-bit ELF file for this machine.
struct image *image_open(const char *path);
// Copies the bytes.
struct image *image_open_memory(const void *bytes, size_t size);
// Opens plait's own vDSO, which is the same as the profiled program's.
struct image *image_open_vdso(void);
// Another view of the same file, with an `elf` for another thread. It can be made only once, and must be
// freed before `image`.
struct image *image_reopen(struct image *image);
// Accepts NULL.
void image_free(struct image *image);
void drop_image(struct image **image);

// False once the file has been overwritten in place.
bool image_is_intact(const struct image *image);

// The bytes at an address, and in `*available` how many there are. NULL if there are none.
const unsigned char *image_bytes_at(const struct image *image, uint64_t address, size_t *available);
// For a mapping of code from this offset in the file: the address that its first byte has.
bool image_address_of_code(const struct image *image, uint64_t offset, uint64_t *address);
// NULL if it is absent or has no contents.
Elf_Scn *image_section(const struct image *image, const char *name);

// The function around `address` according to .eh_frame. Between two functions it gives that gap,
// and fails.
bool image_function_bounds(const struct image *image, uint64_t address, uint64_t *start, uint64_t *end);

// Calls `visit` for each defined symbol in the tables of a type: SHT_SYMTAB or SHT_DYNSYM.
void image_each_symbol(const struct image *image, uint32_t table_type,
                       void (*visit)(void *context, const char *name, const Elf64_Sym *symbol),
                       void *context);
