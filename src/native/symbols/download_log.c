#include "native/symbols/download_log.h"

#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/text.h"

// These begin lines. A server cannot forge one, since its headers are logged after the word "header".
#define RESPONSE "\nserver response "
#define CACHE_FOLDER "\nchecking cache dir "
// libcurl's words, in the line after a response.
#define HTTP_ERROR "returned error: "

static char *copy_line(const char *text)
{
    return alloc_copy(text, strcspn(text, "\n"));
}

// `response` is libcurl's description of how a request has ended.
static bool is_failure(const char *response, struct error *out)
{
    enum { NOT_FOUND = 404, GONE = 410 };
    SCOPED(drop_memory) char *description = copy_line(response);
    const char *rest = response + strlen(description);
    SCOPED(drop_memory) char *detail = copy_line(rest + (*rest == '\n'));
    const char *http_error = strstr(detail, HTTP_ERROR);
    if (http_error) {
        long status = strtol(http_error + strlen(HTTP_ERROR), NULL, 10);
        if (status == NOT_FOUND || status == GONE)
            return false;
        error_set(out, "a server answered with HTTP status %ld", status);
        return true;
    }
    bool is_missing_from_folder = strstr(description, "file://") != NULL;
    // Without a status, an HTTP error may well be "not found".
    if (is_missing_from_folder || strcmp(description, "No error") == 0 ||
        text_starts_with(description, "HTTP response code"))
        return false;
    error_set(out, "%s", description);
    return true;
}

bool download_log_find_failure(const char *log, struct error *out)
{
    for (const char *line = strstr(log, RESPONSE); line; line = strstr(line + 1, RESPONSE))
        if (is_failure(line + strlen(RESPONSE), out))
            return true;
    return false;
}

// The note is an empty file in the place of the debug file.
void download_log_forget_miss(const char *log, const char *build_id)
{
    const char *line = strstr(log, CACHE_FOLDER);
    if (!line)
        return;
    SCOPED(drop_memory) char *folder = copy_line(line + strlen(CACHE_FOLDER));
    SCOPED(drop_memory) char *path = alloc_printf("%s/%s/debuginfo", folder, build_id);
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0)
        unlink(path);
}
