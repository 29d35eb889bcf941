#include "native/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/text.h"
#include "native/symbols/debug_info.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct wanted {
    const struct image *image;
    const char *link; // from .gnu_debuglink, or NULL
    GElf_Word checksum;
    struct image *found;
};

// Frees `path`.
static void try_path(struct wanted *wanted, char *path)
{
    SCOPED(drop_memory) char *owned = path;
    SCOPED(drop_image) struct image *file = wanted->found ? NULL : image_open(owned);
    if (!file)
        return;
    bool has_symbols = debug_info_is_in(file) || image_section(file, ".symtab");
    bool is_the_library_itself = file->status.st_ino == wanted->image->status.st_ino &&
                                 file->status.st_dev == wanted->image->status.st_dev;
    if (!has_symbols || is_the_library_itself)
        return;
    const char *build_id = wanted->image->build_id;
    bool matches = *build_id ? strcmp(file->build_id, build_id) == 0
                             : wanted->link && crc32_z(0, file->bytes, file->size) == wanted->checksum;
    if (matches)
        wanted->found = MOVE(file);
}

static void try_folder(struct wanted *wanted, const char *folder, const char *path)
{
    const char *id = wanted->image->build_id, *name = text_file_name(path);
    if (strlen(id) > 2)
        try_path(wanted, alloc_printf("%s/.build-id/%.2s/%s.debug", folder, id, id + 2));
    if (wanted->link) {
        try_path(wanted, alloc_printf("%s/%s", folder, wanted->link));
        try_path(wanted, alloc_printf("%s%.*s%s", folder, (int)(name - path), path, wanted->link));
    }
    try_path(wanted, alloc_printf("%s/%s.debug", folder, name));
    try_path(wanted, alloc_printf("%s/%s", folder, name)); // a copy from before it was stripped
}

struct image *debug_file_find(const struct image *image, const char *path, const text_vec *search_dirs)
{
    struct wanted wanted = {.image = image};
    wanted.link = dwelf_elf_gnu_debuglink(image->elf, &wanted.checksum);
    vec_each (folder, search_dirs)
        try_folder(&wanted, *folder, path);
    int folder_length = (int)(text_file_name(path) - path);
    if (wanted.link) {
        try_path(&wanted, alloc_printf("%.*s%s", folder_length, path, wanted.link));
        try_path(&wanted, alloc_printf("%.*s.debug/%s", folder_length, path, wanted.link));
    }
    try_folder(&wanted, SYSTEM_DEBUG_DIR, path);
    return wanted.found;
}
