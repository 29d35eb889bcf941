#include "record/origins/python_origin.h"

#include "common/base/cleanup.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "native/symbols/paths.h"
#include "store/file/packages.h"

enum { LARGEST_CONSOLE_SCRIPT = 2048 };

// An installer writes such a script for each command of a package, and a link to it can be anywhere. Those of
// pip, uv and conda take Windows' suffix off sys.argv[0].
static bool is_console_script(pid_t pid, const char *path)
{
    SCOPED(drop_vec) buffer script = {0};
    if (text_ends_with(path, ".py") || !proc_add_file_as_seen(&script, pid, path, LARGEST_CONSOLE_SCRIPT))
        return false;
    const char *text = buffer_text(&script);
    bool drops_suffix = strstr(text, "sys.argv[0] = ") && strstr(text, ".exe") && strstr(text, "sys.exit(");
    return drops_suffix || strstr(text, "# EASY-INSTALL-");
}

static bool is_plaits_own(const char *path)
{
    return text_ends_with(path, "/plait/_recording.py") || text_ends_with(path, "/plait/_magic.py") ||
           strstr(path, "/plait/nvtx/");
}

// These stand between an annotated function and its caller.
static bool is_plaits_wrapper(const char *path)
{
    return strcmp(path, "<plait.nvtx wrapper>") == 0 || text_ends_with(path, "/plait/nvtx/_decorators.py");
}

void python_origin_note_file(struct string_code_evidence *evidence, const char *path)
{
    if (*path == '/' && !path_is_python_library(path) && !is_plaits_own(path))
        string_code_add_user_file(evidence, path);
}

struct python_origin python_origin_find(struct string_code_evidence *evidence, pid_t pid,
                                        const struct python_command *command, const char *path,
                                        const char *function)
{
    const struct python_origin launcher = {ORIGIN_LIBRARY, PACKAGE_LAUNCHER};
    if (is_plaits_wrapper(path))
        return (struct python_origin){ORIGIN_AGENT, PACKAGE_PLAIT};
    if (is_plaits_own(path))
        return (struct python_origin){ORIGIN_LIBRARY, PACKAGE_PLAIT};
    if (path_is_python_library(path))
        return (struct python_origin){.origin = ORIGIN_LIBRARY};
    if (*path != '<') {
        bool is_launcher = path_is_installed_command(path) || is_console_script(pid, path);
        return is_launcher ? launcher : (struct python_origin){.origin = ORIGIN_USER};
    }
    if (command->is_bootstrap && strcmp(path, "<string>") == 0 && strcmp(function, "<module>") == 0)
        return launcher;
    const char *users_command = command->is_bootstrap ? NULL : command->text;
    bool is_users = string_code_is_users(evidence, pid, users_command, path, function);
    return (struct python_origin){.origin = is_users ? ORIGIN_USER : ORIGIN_LIBRARY};
}
