#include "common/wire/file_identity.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "common/base/system_call.h"

// A plain stat would make NFS write the file's pages out, and wait for its server.
uint64_t wire_file_identity(int fd, const char *path)
{
    struct statx known;
    if (SYSTEM_CALL(SYS_statx, fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &known) == 0)
        return hash_word((uint64_t)known.stx_dev_major << 32 | known.stx_dev_minor, known.stx_ino);
    struct stat status;
    return fstatat(fd, path, &status, AT_EMPTY_PATH) == 0 ? hash_word(status.st_dev, status.st_ino) : 0;
}
