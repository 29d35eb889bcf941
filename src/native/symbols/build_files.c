#include "native/symbols/build_files.h"

#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "native/symbols/paths.h"

enum { MOST_KEPT_BYTES = 48 << 20 };

void build_files_fini(struct build_files *files)
{
    vec_each (file, &files->files) {
        if (!*file)
            continue;
        vec_fini(&(*file)->text);
        vec_fini(&(*file)->lines);
        free(*file);
    }
    vec_fini(&files->files);
    interner_fini(&files->paths);
    idmap_fini(&files->verdicts);
    *files = (struct build_files){.places = files->places};
}

void build_files_trim(struct build_files *files)
{
    if (files->size > MOST_KEPT_BYTES)
        build_files_fini(files);
}

static struct build_file *load(struct build_files *files, const char *path)
{
    SCOPED(drop_memory) struct build_file *file = NEW(struct build_file);
    if (!source_text_read(files->places, path, &file->text)) {
        vec_fini(&file->text);
        return NULL;
    }
    file->path = path;
    for (char *rest = file->text.at; rest && *rest;)
        vec_push(&file->lines, strsep(&rest, "\n"));
    SCOPED(drop_fd) int fd = source_text_open(files->places->root_fd, path);
    struct stat status;
    file->changed = fd >= 0 && fstat(fd, &status) == 0 ? status.st_mtime : 0;
    files->size += file->text.count;
    return MOVE(file);
}

const struct build_file *build_files_read(struct build_files *files, const char *path)
{
    if (!path)
        return NULL;
    bool added;
    uint32_t id = intern(&files->paths, path, strlen(path), &added);
    struct build_file **file = vec_slot(&files->files, id);
    if (added)
        *file = load(files, interned_at(&files->paths, id).bytes);
    return *file;
}

const struct build_file *build_files_read_unchanged(struct build_files *files, const char *path)
{
    const struct build_file *file = build_files_read(files, path);
    return file && file->changed <= files->built ? file : NULL;
}

char *build_file_path_above(const struct build_file *generated, int levels, const char *relative)
{
    SCOPED(drop_memory) char *folder = alloc_text(generated->path);
    for (int level = 0; level <= levels && strchr(folder, '/'); level++)
        *strrchr(folder, '/') = '\0';
    return path_resolve(*folder ? folder : "/", relative);
}
