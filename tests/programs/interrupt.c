// Preloaded into plait. Sends it the signal in SIGNAL at its first write, so that the work is half done.
// With LIKE_NFS it refuses to make a file without a name.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

static void interrupt(void)
{
    const char *number = getenv("SIGNAL");
    if (number)
        kill(getpid(), (int)strtol(number, NULL, 10));
}

ssize_t write(int fd, const void *bytes, size_t size)
{
    interrupt();
    return ((__typeof__(write) *)dlsym(RTLD_NEXT, "write"))(fd, bytes, size);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    interrupt();
    return ((__typeof__(pwrite) *)dlsym(RTLD_NEXT, "pwrite"))(fd, bytes, size, offset);
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    if (getenv("LIKE_NFS") && (flags & O_TMPFILE) == O_TMPFILE) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return openat(AT_FDCWD, path, flags, mode);
}
