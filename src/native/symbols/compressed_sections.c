#include "native/symbols/compressed_sections.h"

#include <endian.h>
#include <lzma.h>
#include <zstd.h>

#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

// Debug information shrinks to between a third and a twentieth. Small sections can shrink more.
enum { MOST_EXPANSION = 64, ALWAYS_PLAUSIBLE = 16 << 20 };
// The strongest level of xz needs 65 MiB to decode.
enum { XZ_MEMORY_LIMIT = 128 << 20 };
// ELFCOMPRESS_ZSTD, which older headers lack.
enum { COMPRESSION_TYPE_ZSTD = 2 };

#define EXPANDS_TOO_MUCH "would expand to more than %d times its size"

enum compression { COMPRESSION_NONE, COMPRESSION_ZSTD, COMPRESSION_ZDEBUG, COMPRESSION_OTHER };

struct dwarf_section {
    const char *name;
    enum compression compression;
    uint64_t stored_size, expanded_size;
};

static uint64_t largest_plausible_size(uint64_t stored_size)
{
    return ALWAYS_PLAUSIBLE + MOST_EXPANSION * stored_size;
}

// A `.zdebug` section begins with "ZLIB" and its expanded size. Returns 0 for one that does not.
static uint64_t size_of_zdebug(Elf_Scn *section)
{
    uint64_t size;
    const Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf || data->d_size < 4 + sizeof size || memcmp(data->d_buf, "ZLIB", 4) != 0)
        return 0;
    memcpy(&size, (const char *)data->d_buf + 4, sizeof size);
    return be64toh(size);
}

// A section that is not of DWARF counts as not compressed.
static struct dwarf_section describe(const struct image *image, Elf_Scn *section)
{
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(image->elf, &names) != 0 || !gelf_getshdr(section, &header) ||
        header.sh_type == SHT_NOBITS)
        return (struct dwarf_section){0};
    struct dwarf_section found = {.name = elf_strptr(image->elf, names, header.sh_name),
                                  .stored_size = MIN(header.sh_size, image->size)};
    if (!found.name || !strstr(found.name, "debug_"))
        return found;
    GElf_Chdr compressed;
    if (header.sh_flags & SHF_COMPRESSED) {
        bool has_header = gelf_getchdr(section, &compressed) != NULL;
        bool is_zstd = has_header && compressed.ch_type == COMPRESSION_TYPE_ZSTD;
        found.compression = is_zstd ? COMPRESSION_ZSTD : COMPRESSION_OTHER;
        found.expanded_size = has_header ? compressed.ch_size : 0;
    } else if (text_starts_with(found.name, ".zdebug_")) {
        found.expanded_size = size_of_zdebug(section);
        found.compression = found.expanded_size ? COMPRESSION_ZDEBUG : COMPRESSION_NONE;
    }
    return found;
}

bool compressed_sections_are_plausible(const struct image *image, struct error *err)
{
    uint64_t stored_size = 0, expanded_size = 0;
    bool overflows = false;
    for (Elf_Scn *section = elf_nextscn(image->elf, NULL); section;
         section = elf_nextscn(image->elf, section)) {
        struct dwarf_section found = describe(image, section);
        if (found.compression == COMPRESSION_NONE)
            continue;
        stored_size = MIN(stored_size + found.stored_size, image->size); // sections could overlap
        overflows |= __builtin_add_overflow(expanded_size, found.expanded_size, &expanded_size);
    }
    if (overflows || expanded_size > largest_plausible_size(stored_size))
        return error_set(err, "its compressed DWARF " EXPANDS_TOO_MUCH, MOST_EXPANSION);
    return true;
}

// libelf reads zstd only from version 0.189, and only if it was built with it.
static bool expand_zstd(struct image *image, Elf_Scn *section, size_t size)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(section, NULL);
    void *expanded =
        malloc(size + 1); // unlike the functions of alloc.h, it lets the recording go on if it fails
    vec_push(&image->expanded_sections, expanded);
    if (!expanded || !data || data->d_size < sizeof(Elf64_Chdr) || !gelf_getshdr(section, &header))
        return false;
    const char *stored = (const char *)data->d_buf + sizeof(Elf64_Chdr);
    if (ZSTD_decompress(expanded, size, stored, data->d_size - sizeof(Elf64_Chdr)) != size)
        return false;
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    if (!gelf_update_shdr(section, &header))
        return false;
    data->d_buf = expanded;
    data->d_size = size;
    data->d_type = ELF_T_BYTE;
    return true;
}

static bool expand(struct image *image, Elf_Scn *section, const struct dwarf_section *found)
{
    switch (found->compression) {
    case COMPRESSION_ZSTD:
        return expand_zstd(image, section, found->expanded_size);
    case COMPRESSION_ZDEBUG:
        return elf_compress_gnu(section, 0, 0) >= 0;
    case COMPRESSION_OTHER:
        return elf_compress(section, 0, 0) >= 0;
    default:
        return true;
    }
}

bool compressed_sections_expand(struct image *image, struct error *err)
{
    if (!compressed_sections_are_plausible(image, err))
        return false;
    for (Elf_Scn *section = elf_nextscn(image->elf, NULL); section;
         section = elf_nextscn(image->elf, section)) {
        struct dwarf_section found = describe(image, section);
        if (!expand(image, section, &found))
            return error_set(err, "its section %s is damaged, or too large for the free memory", found.name);
    }
    // libdw would expand a `.zdebug` section again if its contents looked compressed.
    return compressed_sections_are_plausible(image, err);
}

bool compressed_sections_open_symbols(const struct image *image, struct image **out, struct error *err)
{
    *out = NULL;
    Elf_Scn *section = image_section(image, ".gnu_debugdata");
    if (!section)
        return true;
    const Elf_Data *data = elf_getdata(section, NULL);
    if (!data)
        return error_set(err, "its section .gnu_debugdata is damaged");
    size_t room = largest_plausible_size(data->d_size);
    SCOPED(drop_memory) uint8_t *expanded = malloc(room); // only the part that is used becomes resident
    SCOPED(lzma_end)
    lzma_stream stream = {
        .next_in = data->d_buf, .avail_in = data->d_size, .next_out = expanded, .avail_out = room};
    if (!expanded || lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0) != LZMA_OK)
        return error_set(err, "its section .gnu_debugdata is too large for the free memory");
    if (lzma_code(&stream, LZMA_FINISH) == LZMA_STREAM_END)
        *out = image_open_memory(expanded, stream.total_out);
    else if (stream.avail_out == 0)
        return error_set(err, "its section .gnu_debugdata " EXPANDS_TOO_MUCH, MOST_EXPANSION);
    return *out || error_set(err, "its section .gnu_debugdata is damaged");
}
