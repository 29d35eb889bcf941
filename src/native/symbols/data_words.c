#include "native/symbols/data_words.h"

#include "common/base/numbers.h"

enum { WORD = sizeof(uint64_t), LARGEST_DATA = 256 << 20 };
// Zeros follow the data, so that a search can look past the end of a structure that comes last.
enum { WORDS_AFTER_END = 4 };

static void copy_segments(struct data_words *data)
{
    const struct image *image = data->image;
    for (const Elf64_Phdr *segment = image->segments; segment < image->segments + image->segment_count;
         segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        if (!data->words.count)
            data->start = segment->p_vaddr / WORD * WORD;
        size_t size;
        const unsigned char *bytes = image_bytes_at(image, segment->p_vaddr, &size);
        uint64_t offset = segment->p_vaddr - data->start;
        if (!bytes || offset > LARGEST_DATA || size > LARGEST_DATA)
            continue;
        vec_slot(&data->words, (offset + size) / WORD + WORDS_AFTER_END);
        memcpy((char *)data->words.at + offset, bytes, size);
    }
}

// Applies the relative relocations. Packed ones (SHT_RELR) need nothing: their values are in the data
// already.
static void relocate(struct data_words *data)
{
    GElf_Shdr header;
    GElf_Rela relocation;
    for (Elf_Scn *section = elf_nextscn(data->image->elf, NULL); section;
         section = elf_nextscn(data->image->elf, section)) {
        Elf_Data *table =
            gelf_getshdr(section, &header) && header.sh_type == SHT_RELA ? elf_getdata(section, NULL) : NULL;
        for (int i = 0; table && gelf_getrela(table, i, &relocation); i++) {
            bool is_relative =
                relocation.r_info == R_X86_64_RELATIVE || relocation.r_info == R_AARCH64_RELATIVE;
            if (is_relative && data_words_at(data, relocation.r_offset, 1))
                data->words.at[(relocation.r_offset - data->start) / WORD] = (uint64_t)relocation.r_addend;
        }
    }
}

void data_words_init(struct data_words *data, const struct image *image)
{
    *data = (struct data_words){.image = image};
    copy_segments(data);
    relocate(data);
}

const uint64_t *data_words_at(const struct data_words *data, uint64_t address, size_t count)
{
    uint64_t index = (address - data->start) / WORD;
    bool is_inside = address % WORD == 0 && index < data->words.count && count <= data->words.count - index;
    return is_inside ? &data->words.at[index] : NULL;
}

void data_words_fini(struct data_words *data)
{
    vec_fini(&data->words);
}
