#include "record/session/agent_file.h"

#include <fcntl.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/wire/jit.h"

#define AGENT_FROM_BIN "../lib/plait/libplait-agent%s.so"

bool agent_file_find(bool for_memory, char **path, struct error *err)
{
    SCOPED(drop_memory) char *executable = realpath("/proc/self/exe", NULL);
    if (!executable)
        return error_from_errno(err, "cannot find plait's own executable through /proc");
    SCOPED(drop_memory)
    char *expected = alloc_printf("%.*s" AGENT_FROM_BIN, (int)(text_file_name(executable) - executable),
                                  executable, for_memory ? "-memory" : "");
    *path = realpath(expected, NULL);
    return *path || error_from_errno(err, "plait is not installed whole: %s", expected);
}

char *agent_file_preload_name(const char *path)
{
    // The descriptor stays open for as long as plait runs. The loader also expands "$LIB".
    int fd = strpbrk(path, " :$") ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return fd >= 0 ? alloc_printf("/proc/%d/fd/%d", getpid(), fd) : alloc_text(path);
}

char *agent_file_jit_entry(const char *agent_path)
{
    return alloc_printf("%.*s" JIT_ENTRY_LIBRARY, (int)(text_file_name(agent_path) - agent_path), agent_path);
}
