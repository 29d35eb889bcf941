#include "target/agent/core/resident_peak.h"

#include <fcntl.h>
#include <string.h>

#include "common/base/system_call.h"
#include "target/agent/core/channel.h"

// getrusage would be cheaper, but its figure includes the program before the exec.
void resident_peak_report(void)
{
    static const char label[] = "\nVmHWM:";
    char status[2048] = {0};
    int fd = (int)SYSTEM_CALL(SYS_openat, AT_FDCWD, "/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    SYSTEM_CALL(SYS_read, fd, status, sizeof status - 1);
    SYSTEM_CALL(SYS_close, fd);
    const char *line = strstr(status, label);
    if (!line)
        return;
    const char *digit = line + strlen(label);
    uint32_t kibibytes = 0;
    for (digit += strspn(digit, " \t"); *digit >= '0' && *digit <= '9'; digit++)
        kibibytes = kibibytes * 10 + (uint32_t)(*digit - '0');
    channel_shared()->resident_peak_kib = kibibytes;
}
