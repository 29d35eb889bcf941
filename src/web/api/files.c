#include "web/api/files.h"

#include <string.h>

const struct viewer_file *viewer_file_find(const char *name)
{
    for (const struct viewer_file *file = viewer_files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return file;
    return NULL;
}
