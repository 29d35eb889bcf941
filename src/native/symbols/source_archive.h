// Reads source files out of zip archives, as Python's zipimport does for zipapps, eggs and zips on sys.path.
// Python names such a file by the archive's path followed by the member's: "app.pyz/work.py".
#pragma once
#include <pthread.h>

#include "common/base/buffer.h"
#include "common/base/idmap.h"

// Remembers where the members of archives are, so that each archive is listed once. Any thread may use it.
struct source_archives {
    pthread_mutex_t lock;
    struct idmap members;  // from a hash of an archive and a name, to an index into `offsets` plus 1
    VEC(uint64_t) offsets; // of entries in an archive's central directory
};

#define SOURCE_ARCHIVES_INIT ((struct source_archives){.lock = PTHREAD_MUTEX_INITIALIZER})
void source_archives_fini(struct source_archives *archives);

// If `path` leads through a regular file as if that were a folder, returns the rest of the path after that
// file; else NULL. `root_fd` is as for source_text_open.
const char *source_archive_member(int root_fd, const char *path);

// Sets `out` to the bytes of a member of the archive that `fd` names. Fails if the archive is damaged or has
// too many members, and if the member is missing or has over `limit` bytes.
bool source_archive_read(struct source_archives *archives, int fd, const char *member, size_t limit,
                         buffer *out);
