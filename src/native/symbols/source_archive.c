#include "native/symbols/source_archive.h"

#include <errno.h>
#include <limits.h>
#include <minizip/unzip.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/hash.h"
#include "native/symbols/source_text.h"

enum { MOST_MEMBERS = 100000 };

static void drop_archive(unzFile *archive)
{
    if (*archive)
        unzClose(*archive);
}

static void forget_members(struct source_archives *archives)
{
    idmap_fini(&archives->members);
    vec_fini(&archives->offsets);
}

void source_archives_fini(struct source_archives *archives)
{
    forget_members(archives);
    pthread_mutex_destroy(&archives->lock);
}

const char *source_archive_member(int root_fd, const char *path)
{
    SCOPED(drop_memory) char *start = alloc_text(path);
    for (;;) {
        errno = 0;
        SCOPED(drop_fd) int fd = source_text_open(root_fd, start);
        if (fd >= 0) {
            struct stat status;
            const char *rest = path + strlen(start);
            return *rest && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? rest + 1 : NULL;
        }
        if (errno != ENOTDIR)
            return NULL;
        *strrchr(start, '/') = '\0';
    }
}

// An archive that has been written again is another one.
static uint64_t identity_of(const struct stat *status)
{
    const uint64_t facts[] = {status->st_dev, status->st_ino, (uint64_t)status->st_size,
                              (uint64_t)status->st_mtim.tv_sec, (uint64_t)status->st_mtim.tv_nsec};
    return hash_bytes(0, facts, sizeof facts);
}

static uint64_t key_of(uint64_t identity, const char *member)
{
    return hash_bytes(identity, member, strlen(member));
}

// Of two members with one name the later counts, as it does for Python. So the whole list must be read.
static bool list_members(struct source_archives *archives, unzFile archive, uint64_t identity)
{
    unz_global_info64 whole;
    if (unzGetGlobalInfo64(archive, &whole) != UNZ_OK || whole.number_entry > MOST_MEMBERS)
        return false;
    for (uint64_t listed = 0; listed < whole.number_entry; listed++) {
        char name[PATH_MAX];
        name[sizeof name - 1] = '\0';
        int status = listed ? unzGoToNextFile(archive) : unzGoToFirstFile(archive);
        if (status != UNZ_OK ||
            unzGetCurrentFileInfo64(archive, NULL, name, sizeof name - 1, NULL, 0, NULL, 0) != UNZ_OK)
            return false;
        vec_push(&archives->offsets, unzGetOffset64(archive));
        idmap_put(&archives->members, key_of(identity, name), (uint32_t)archives->offsets.count);
    }
    return true;
}

// Makes the member the archive's current one.
static bool go_to_member(struct source_archives *archives, unzFile archive, uint64_t identity,
                         const char *member)
{
    // An archive's own entry in the table says how its listing went.
    enum { NOT_LISTED, LISTED, REFUSED };
    if (idmap_get(&archives->members, identity) == NOT_LISTED) {
        if (archives->members.count > MOST_MEMBERS || archives->offsets.count > MOST_MEMBERS)
            forget_members(archives);
        bool is_listed = list_members(archives, archive, identity);
        idmap_put(&archives->members, identity, is_listed ? LISTED : REFUSED);
    }
    uint32_t id = idmap_get(&archives->members, key_of(identity, member));
    return id && idmap_get(&archives->members, identity) == LISTED &&
           unzSetOffset64(archive, archives->offsets.at[id - 1]) == UNZ_OK;
}

static bool unpack_current_member(unzFile archive, size_t limit, buffer *out)
{
    enum { STORED = 0 };
    unz_file_info64 member;
    if (unzGetCurrentFileInfo64(archive, &member, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK)
        return false;
    bool is_known_method = member.compression_method == STORED || member.compression_method == Z_DEFLATED;
    if (!is_known_method || member.uncompressed_size > limit || member.compressed_size > limit ||
        unzOpenCurrentFile(archive) != UNZ_OK)
        return false;
    size_t size = member.uncompressed_size;
    SCOPED(drop_memory) char *bytes = alloc_zeroed(size + 1, 1);
    bool is_whole = unzReadCurrentFile(archive, bytes, (unsigned)size) == (int)size;
    bool has_right_checksum = unzCloseCurrentFile(archive) == UNZ_OK;
    out->count = 0;
    buffer_add(out, bytes, size);
    return is_whole && has_right_checksum;
}

bool source_archive_read(struct source_archives *archives, int fd, const char *member, size_t limit,
                         buffer *out)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    SCOPED(drop_memory) char *opened = alloc_printf("/proc/self/fd/%d", fd);
    SCOPED(drop_archive) unzFile archive = unzOpen64(opened);
    if (!archive)
        return false;
    pthread_mutex_lock(&archives->lock);
    bool is_found = go_to_member(archives, archive, identity_of(&status), member);
    pthread_mutex_unlock(&archives->lock);
    return is_found && unpack_current_member(archive, limit, out);
}
