#include "store/file/scratch.h"

#include <string.h>

#include "common/base/alloc.h"

bool scratch_make(char **path, struct error *err)
{
    const char *temporary = getenv("TMPDIR");
    temporary = temporary && *temporary ? temporary : "/tmp";
    SCOPED(drop_memory) char *folder = alloc_printf("%s/plait-XXXXXX", temporary);
    if (!mkdtemp(folder))
        return error_from_errno(err, "cannot make a folder in %s, which TMPDIR can change", temporary);
    *path = alloc_printf("%s/scratch.plait", folder);
    return true;
}

void drop_scratch(char **path)
{
    if (!*path)
        return;
    SCOPED(drop_memory) char *journal = alloc_printf("%s-journal", *path);
    unlink(journal);
    unlink(*path);
    *strrchr(*path, '/') = '\0';
    rmdir(*path);
    free(*path);
}
