#include "web/server/configuration.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/units.h"
#include "record/attach/processes.h"
#include "record/session/output.h"

static bool split(const char *text, text_vec *out, struct error *err)
{
    while (*(text += strspn(text, " \t\n"))) {
        SCOPED(drop_vec) buffer word = {0};
        char quote = '\0';
        for (; *text && (quote || !strchr(" \t\n", *text)); text++) {
            if (!quote && strchr("|&;<>", *text))
                return error_wrong_call(
                    err, "the command is not run by a shell; quote '%c', or write sh -c '…'", *text);
            if (*text == '\\' && text[1] && (!quote || (quote == '"' && strchr("\"\\$`", text[1]))))
                buffer_add(&word, ++text, 1);
            else if (quote ? *text == quote : *text == '"' || *text == '\'')
                quote = (char)(quote ^ *text);
            else
                buffer_add(&word, text, 1);
        }
        if (quote)
            return error_wrong_call(err, "the command has a %c that is never closed", quote);
        vec_push(out, alloc_text(buffer_text(&word)));
    }
    return out->count || error_wrong_call(err, "there is no command to run");
}

static void drop_words(text_vec *words)
{
    vec_each (word, words)
        free((char *)*word);
    vec_fini(words);
}

static void add_option(struct configuration *out, const char *option, const char *value)
{
    if (value) {
        vec_push(&out->words, alloc_text(option));
        vec_push(&out->words, alloc_text(value));
    }
}

bool configuration_parse(struct configuration *out, const request_parameters *parameters, struct error *err)
{
    const char *command = request_get(parameters, "command"), *pid = request_get(parameters, "pid"),
               *children = request_get(parameters, "children");
    bool attaches = request_get(parameters, "attach");
    const char *host = attaches ? NULL : request_get(parameters, "host"),
               *named = request_get(parameters, "folder"), *folder = attaches || host ? NULL : named;
    int64_t number = 0;
    SCOPED(drop_words) text_vec words = {0};
    SCOPED(drop_memory) char *here = getcwd(NULL, 0);
    struct stat status;
    if (attaches && !pid)
        return error_wrong_call(err, "no process is chosen");
    if (attaches ? !units_parse_count(pid, "--pid", 1, &number, err)
                 : !split(command ? command : "", &words, err))
        return false;
    out->folder = here ? realpath(folder ? folder : here, NULL) : NULL;
    if (!out->folder || stat(out->folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return error_wrong_call(err, "there is no folder '%s'", folder ? folder : ".");

    SCOPED(drop_memory)
    char *name = attaches ? processes_result_name((pid_t)number) : output_name_after(&words);
    out->result = output_free_path(name);
    SCOPED(drop_memory)
    char *path =
        strcmp(here, out->folder) == 0 ? alloc_text(out->result) : alloc_printf("%s/%s", here, out->result);
    add_option(out, "plait", "record");
    add_option(out, "-o", path);
    out->is_remote = host != NULL;
    if (host) {
        SCOPED(drop_memory) char *target = alloc_printf("%s%s%s", host, named ? ":" : "", named ? named : "");
        add_option(out, "--ssh", target);
        add_option(out, "--remote-plait", request_get(parameters, "remote-plait"));
    }
    add_option(out, "-a", request_get(parameters, "analysis"));
    add_option(out, "--interval", request_get(parameters, "interval"));
    add_option(out, "--memory-interval", request_get(parameters, "memory-interval"));
    if (children && strcmp(children, "follow") != 0)
        vec_push(&out->words,
                 alloc_text(strcmp(children, "wait") == 0 ? "--wait-children" : "--no-children"));
    if (attaches) {
        add_option(out, "--duration", request_get(parameters, "duration"));
        add_option(out, "--pid", pid);
    }
    if (!attaches || request_get(parameters, "inject"))
        vec_push(&out->words, alloc_text(attaches ? "--inject" : "--"));
    vec_each (word, &words)
        vec_push(&out->words, alloc_text(*word));
    vec_push(&out->words, NULL);
    return true;
}

void configuration_add_command_line(const struct configuration *configuration, buffer *out)
{
    SCOPED(drop_memory) char *here = getcwd(NULL, 0);
    if (!here || strcmp(here, configuration->folder) != 0) {
        buffer_add_text(out, "cd ");
        buffer_add_shell_word(out, configuration->folder);
        buffer_add_text(out, " && ");
    }
    for (char **word = configuration->words.at; *word; word++) {
        buffer_add_text(out, word == configuration->words.at ? "" : " ");
        buffer_add_shell_word(out, *word);
    }
}

void configuration_fini(struct configuration *configuration)
{
    vec_each (word, &configuration->words)
        free(*word);
    vec_fini(&configuration->words);
    free(MOVE(configuration->folder));
    free(MOVE(configuration->result));
}

static char *saved_path(void)
{
    const char *settings = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    return settings && *settings == '/'
               ? alloc_printf("%s/plait/configurations.json", settings)
               : alloc_printf("%s/.config/plait/configurations.json", home ? home : "");
}

void configuration_load_saved(buffer *out)
{
    SCOPED(drop_memory) char *path = saved_path();
    if (!buffer_add_file(out, path, 1 << 20) || !out->count)
        buffer_add_text(out, "[]");
}

bool configuration_save(const buffer *text, struct error *err)
{
    SCOPED(drop_memory) char *path = saved_path();
    for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    SCOPED(drop_memory) char *beside = alloc_printf("%s.XXXXXX", path);
    SCOPED(drop_fd) int fd = mkostemp(beside, O_CLOEXEC);
    if (fd >= 0 && write(fd, text->at, text->count) == (ssize_t)text->count && rename(beside, path) == 0)
        return true;
    error_from_errno(err, "cannot write %s", path);
    if (fd >= 0)
        unlink(beside);
    return false;
}
