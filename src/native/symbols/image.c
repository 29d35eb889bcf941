#include "native/symbols/image.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "common/arch/arch.h"
#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/limits.h"
#include "common/base/numbers.h"

// Handles SIGBUS. A library that is rebuilt in place is truncated under our mapping. Zeros stand in for what
// is gone, and image_is_intact keeps them from being believed.
static void on_missing_page(int signo, siginfo_t *info, void *context)
{
    (void)signo, (void)context;
    uint64_t page = getauxval(AT_PAGESZ);
    if (info->si_code == BUS_ADRERR &&
        mmap((void *)((uint64_t)info->si_addr & -page), page, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
        return;
    abort();
}

static void prepare(void)
{
    elf_version(EV_CURRENT);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_missing_page, .sa_flags = SA_SIGINFO}, NULL);
}

static struct image *new_image(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    struct image *image = NEW(struct image);
    image->fd = -1;
    return image;
}

static bool is_elf_for_this_machine(const Elf64_Ehdr *header, size_t file_size)
{
    if (!header || file_size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    return header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == ARCH_ELF_MACHINE;
}

static bool has_whole_segment_table(const Elf64_Ehdr *header, size_t file_size)
{
    if (header->e_phoff % 8 || header->e_phoff > file_size)
        return false;
    return header->e_phnum <= (file_size - header->e_phoff) / sizeof(Elf64_Phdr);
}

static struct image *finish_opening(struct image *opened)
{
    SCOPED(drop_image) struct image *image = opened;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image->bytes;
    if (!is_elf_for_this_machine(header, image->size) || !has_whole_segment_table(header, image->size))
        return NULL;
    image->segments = (const Elf64_Phdr *)(image->bytes + header->e_phoff);
    image->segment_count = header->e_phnum;
    if (!image->path)
        image->elf = elf_memory((char *)image->bytes, image->size);
    if (!image->elf)
        return NULL;
    const void *id;
    ssize_t length = dwelf_elf_gnu_build_id(image->elf, &id);
    for (ssize_t i = 0; i < length && 2 * i + 2 < (ssize_t)sizeof image->build_id; i++)
        snprintf(image->build_id + 2 * i, 3, "%02x", ((const unsigned char *)id)[i]);
    return MOVE(image);
}

// With a descriptor libdw can find the files that dwz splits debug information into.
static Elf *map_file(int fd)
{
    errno = 0;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    limits_note_failure(errno);
    return elf;
}

static struct image *finish_opening_file(struct image *image)
{
    if (elf_kind(image->elf) == ELF_K_ELF)
        image->bytes = (unsigned char *)elf_rawfile(image->elf, &image->size);
    return finish_opening(image);
}

static void give_up_descriptor(struct image *image)
{
    image->spare_elf = map_file(image->fd);
    elf_cntl(image->spare_elf, ELF_C_FDDONE);
    elf_cntl(image->elf, ELF_C_FDDONE);
    close(image->fd);
    image->fd = -1;
}

struct image *image_open(const char *path)
{
    struct stat status; // programs map devices too, and opening one may have effects
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        limits_note_failure(errno);
        return NULL;
    }
    struct image *image = new_image();
    image->fd = fd;
    image->path = alloc_text(path);
    if (fstat(fd, &image->status) == 0)
        image->elf = map_file(fd);
    image = finish_opening_file(image);
    if (image && limits_descriptor_is_scarce(fd))
        give_up_descriptor(image);
    return image;
}

struct image *image_open_memory(const void *bytes, size_t size)
{
    struct image *image = new_image();
    image->size = size;
    image->bytes = alloc_copy(bytes, size);
    return finish_opening(image);
}

struct image *image_open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size =
        header->e_shoff + (size_t)header->e_shnum * header->e_shentsize; // the section table is last
    return image_open_memory(header, size);
}

struct image *image_reopen(struct image *image)
{
    if (!image->path)
        return image_open_memory(image->bytes, image->size);
    struct image *view = new_image();
    view->path = alloc_text(image->path);
    view->status = image->status;
    view->elf = image->fd >= 0 ? map_file(image->fd) : MOVE(image->spare_elf);
    return finish_opening_file(view);
}

void image_free(struct image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    elf_end(image->spare_elf);
    vec_each (block, &image->expanded_sections)
        free(*block);
    vec_fini(&image->expanded_sections);
    if (!image->path)
        free(image->bytes);
    free(image->path);
    drop_fd(&image->fd);
    free(image);
}

void drop_image(struct image **image)
{
    image_free(*image);
}

bool image_is_intact(const struct image *image)
{
    struct stat now;
    bool is_found =
        image->fd >= 0 ? fstat(image->fd, &now) == 0 : image->path && stat(image->path, &now) == 0;
    // A file that has been removed or replaced stays as it was under our mapping.
    if (!is_found || now.st_ino != image->status.st_ino)
        return true;
    return now.st_size == image->status.st_size &&
           memcmp(&now.st_mtim, &image->status.st_mtim, sizeof now.st_mtim) == 0;
}

const unsigned char *image_bytes_at(const struct image *image, uint64_t address, size_t *available)
{
    for (const Elf64_Phdr *segment = image->segments; segment < image->segments + image->segment_count;
         segment++) {
        uint64_t within = address - segment->p_vaddr, offset = segment->p_offset + within;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz && offset < image->size) {
            *available = MIN(segment->p_filesz - within, image->size - offset);
            return image->bytes + offset;
        }
    }
    *available = 0;
    return NULL;
}

bool image_address_of_code(const struct image *image, uint64_t offset, uint64_t *address)
{
    uint64_t page = getauxval(AT_PAGESZ);
    for (const Elf64_Phdr *segment = image->segments; segment < image->segments + image->segment_count;
         segment++) {
        bool is_code = segment->p_type == PT_LOAD && segment->p_flags & PF_X;
        uint64_t first_page = segment->p_offset & -page;
        if (is_code && offset >= first_page && offset < segment->p_offset + segment->p_filesz) {
            *address = segment->p_vaddr - segment->p_offset + offset;
            return true;
        }
    }
    return false;
}

Elf_Scn *image_section(const struct image *image, const char *name)
{
    size_t names;
    if (elf_getshdrstrndx(image->elf, &names) != 0)
        return NULL;
    GElf_Shdr header;
    for (Elf_Scn *section = elf_nextscn(image->elf, NULL); section;
         section = elf_nextscn(image->elf, section)) {
        const char *section_name =
            gelf_getshdr(section, &header) ? elf_strptr(image->elf, names, header.sh_name) : NULL;
        if (section_name && strcmp(section_name, name) == 0 && header.sh_type != SHT_NOBITS)
            return section;
    }
    return NULL;
}

static int64_t int_at(const unsigned char *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

// An FDE is a function's entry in .eh_frame. After two 32-bit fields it has the function's start, relative to
// that field, and then its size.
static uint64_t end_of_function(const struct image *image, uint64_t fde_address, uint64_t start)
{
    size_t available;
    const unsigned char *fde = image_bytes_at(image, fde_address, &available);
    bool usual_encoding = available >= 16 && fde_address + 8 + (uint64_t)int_at(fde + 8) == start;
    return usual_encoding ? start + (uint32_t)int_at(fde + 12) : UINT64_MAX;
}

bool image_function_bounds(const struct image *image, uint64_t address, uint64_t *start, uint64_t *end)
{
    // Every linker writes .eh_frame_hdr with a 32-bit count and a sorted table of 32-bit pairs.
    enum { HEADER = 12, PAIR = 8 };
    uint64_t base = 0;
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == PT_GNU_EH_FRAME)
            base = image->segments[i].p_vaddr;
    size_t available;
    const unsigned char *table = image_bytes_at(image, base, &available);
    *start = 0;
    *end = UINT64_MAX;
    if (!base || available < HEADER || memcmp(table, "\x01\x1b\x03\x3b", 4) != 0)
        return false;
    size_t low = 0, high = MIN((uint32_t)int_at(table + 8), (available - HEADER) / PAIR);
    for (table += HEADER; low < high;) {
        size_t middle = (low + high) / 2;
        uint64_t function_start = base + (uint64_t)int_at(table + middle * PAIR);
        if (function_start <= address) {
            *start = function_start;
            low = middle + 1;
        } else {
            *end = function_start;
            high = middle;
        }
    }
    if (low == 0)
        return false;
    uint64_t function_end =
        end_of_function(image, base + (uint64_t)int_at(table + (low - 1) * PAIR + 4), *start);
    if (address >= function_end) {
        *start = function_end;
        return false;
    }
    *end = MIN(*end, function_end);
    return true;
}

void image_each_symbol(const struct image *image, uint32_t table_type,
                       void (*visit)(void *context, const char *name, const Elf64_Sym *symbol), void *context)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    for (Elf_Scn *section = elf_nextscn(image->elf, NULL); section;
         section = elf_nextscn(image->elf, section)) {
        Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == table_type
                             ? elf_getdata(section, NULL)
                             : NULL;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *name =
                symbol.st_shndx != SHN_UNDEF ? elf_strptr(image->elf, header.sh_link, symbol.st_name) : NULL;
            if (name && *name)
                visit(context, name, &symbol);
        }
    }
}
