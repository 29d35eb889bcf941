#include "common/preload/ancestor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/numbers.h"
#include "common/base/system_call.h"

static int open_file(pid_t pid, const char *name)
{
    char digits[16] = {0}, path[64];
    char *first = digits + sizeof digits - 1;
    for (pid_t rest = pid; rest > 0; rest /= 10)
        *--first = (char)('0' + rest % 10);
    stpcpy(stpcpy(stpcpy(stpcpy(path, "/proc/"), first), "/"), name);
    return pid > 0 ? (int)SYSTEM_CALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
}

// The file begins "PID (NAME) STATE PARENT", and the name may have parentheses of its own.
bool ancestor_read(pid_t pid, struct ancestor *out)
{
    char text[128] = {0};
    int fd = open_file(pid, "stat");
    if (fd < 0)
        return false;
    SYSTEM_CALL(SYS_read, fd, text, sizeof text - 1);
    SYSTEM_CALL(SYS_close, fd);
    const char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    if (!name || !name_end || name_end < name || strlen(name_end) < strlen(") S 1"))
        return false;
    *out = (struct ancestor){.parent = (pid_t)strtoull(name_end + strlen(") S "), NULL, 10)};
    memcpy(out->name, name + 1, MIN((size_t)(name_end - name - 1), sizeof out->name - 1));
    return true;
}

void ancestor_each_variable(pid_t pid, void (*visit)(void *context, char *entry), void *context)
{
    char piece[2048], entry[64];
    size_t length = 0;
    int fd = open_file(pid, "environ");
    if (fd < 0)
        return;
    for (;;) {
        long size = SYSTEM_CALL(SYS_read, fd, piece, sizeof piece);
        if (size <= 0)
            break;
        for (long i = 0; i < size; i++) {
            entry[length] = piece[i];
            if (!piece[i])
                visit(context, entry);
            length = piece[i] ? MIN(length + 1, sizeof entry - 1) : 0;
        }
    }
    SYSTEM_CALL(SYS_close, fd);
}
