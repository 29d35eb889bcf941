#include "record/stacks/maps_line.h"

#include "common/base/text.h"

#define DELETED " (deleted)"

// The kernel writes a newline in a path as \012.
static char *path_in_line(char *text)
{
    char *path = text + strspn(text, " ");
    if (text_ends_with(path, DELETED))
        path[strlen(path) - strlen(DELETED)] = '\0';
    for (char *escape = strstr(path, "\\012"); escape; escape = strstr(escape, "\\012")) {
        *escape++ = '\n';
        memmove(escape, escape + 3, strlen(escape + 3) + 1);
    }
    return path;
}

// "start-end rwxp offset device inode path"
bool maps_parse_line(char *text, struct maps_line *out)
{
    out->start = strtoull(text, &text, 16);
    if (*text != '-')
        return false;
    out->end = strtoull(text + 1, &text, 16);
    if (strlen(text) < 5)
        return false;
    out->is_code = text[3] == 'x';
    out->offset = strtoull(text + 5, &text, 16);
    text = *text ? strchr(text + 1, ' ') : NULL; // past the device
    if (!text)
        return false;
    out->inode = strtoull(text, &text, 10);
    out->path = path_in_line(text);
    return true;
}
