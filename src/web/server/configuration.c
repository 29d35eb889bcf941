#include "web/server/configuration.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/units.h"
#include "record/attach/processes.h"
#include "record/session/output.h"

#define SPACES " \t\n"

// Reads one word as a shell would, with its quotes and backslashes, and advances `*text` beyond it.
static bool read_word(const char **text, buffer *word, struct error *err)
{
    const char *next = *text;
    char quote = '\0'; // the one that is open
    for (; *next && (quote || !strchr(SPACES, *next)); next++) {
        if (!quote && strchr("|&;<>", *next))
            return error_wrong_call(err, "the command is not run by a shell; quote '%c', or write sh -c '…'",
                                    *next);
        bool escapes = *next == '\\' && next[1] && (!quote || (quote == '"' && strchr("\"\\$`", next[1])));
        if (escapes) {
            next++;
            buffer_add(word, next, 1);
        } else if (*next == quote) {
            quote = '\0';
        } else if (!quote && (*next == '"' || *next == '\'')) {
            quote = *next;
        } else {
            buffer_add(word, next, 1);
        }
    }
    *text = next;
    return !quote || error_wrong_call(err, "the command has a %c that is never closed", quote);
}

// The caller frees the words.
static bool split(const char *text, text_vec *out, struct error *err)
{
    for (text += strspn(text, SPACES); *text; text += strspn(text, SPACES)) {
        SCOPED(drop_vec) buffer word = {0};
        if (!read_word(&text, &word, err))
            return false;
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

static void add_word(struct configuration *out, const char *word)
{
    vec_push(&out->words, alloc_text(word));
}

// Adds nothing if `value` is NULL.
static void add_option(struct configuration *out, const char *option, const char *value)
{
    if (value) {
        add_word(out, option);
        add_word(out, value);
    }
}

// `folder` is NULL for the current one.
static bool set_folder(struct configuration *out, const char *here, const char *folder, struct error *err)
{
    struct stat status;
    out->folder = here ? realpath(folder ? folder : here, NULL) : NULL;
    if (!out->folder || stat(out->folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return error_wrong_call(err, "there is no folder '%s'", folder ? folder : ".");
    return true;
}

static void add_analysis_options(struct configuration *out, const request_parameters *parameters)
{
    const char *children = request_get(parameters, "children");
    add_option(out, "-a", request_get(parameters, "analysis"));
    add_option(out, "--interval", request_get(parameters, "interval"));
    add_option(out, "--memory-interval", request_get(parameters, "memory-interval"));
    if (children && strcmp(children, "follow") != 0)
        add_word(out, strcmp(children, "wait") == 0 ? "--wait-children" : "--no-children");
}

// Begins the command. The result goes into the current folder, wherever the program runs.
static void begin_command(struct configuration *out, const char *here, const char *name)
{
    out->result = output_free_path(name);
    bool runs_here = strcmp(here, out->folder) == 0;
    SCOPED(drop_memory)
    char *path = runs_here ? alloc_text(out->result) : alloc_printf("%s/%s", here, out->result);
    add_word(out, "plait");
    add_word(out, "record");
    add_option(out, "-o", path);
}

static bool parse_attaching(struct configuration *out, const char *here, const request_parameters *parameters,
                            struct error *err)
{
    const char *pid = request_get(parameters, "pid");
    int64_t number = 0;
    if (!pid)
        return error_wrong_call(err, "no process is chosen");
    if (!units_parse_count(pid, "--pid", 1, &number, err) || !set_folder(out, here, NULL, err))
        return false;
    SCOPED(drop_memory) char *name = processes_result_name((pid_t)number);
    begin_command(out, here, name);
    add_analysis_options(out, parameters);
    add_option(out, "--duration", request_get(parameters, "duration"));
    add_option(out, "--pid", pid);
    if (request_get(parameters, "inject"))
        add_word(out, "--inject");
    return true;
}

static bool parse_launching(struct configuration *out, const char *here, const request_parameters *parameters,
                            struct error *err)
{
    const char *command = request_get(parameters, "command");
    const char *host = request_get(parameters, "host");
    const char *folder = request_get(parameters, "folder"); // on that host, if there is one
    SCOPED(drop_words) text_vec words = {0};
    if (!split(command ? command : "", &words, err) || !set_folder(out, here, host ? NULL : folder, err))
        return false;
    SCOPED(drop_memory) char *name = output_name_after(&words);
    begin_command(out, here, name);
    out->is_remote = host != NULL;
    if (host) {
        SCOPED(drop_memory)
        char *target = alloc_printf("%s%s%s", host, folder ? ":" : "", folder ? folder : "");
        add_option(out, "--ssh", target);
        add_option(out, "--remote-plait", request_get(parameters, "remote-plait"));
    }
    add_analysis_options(out, parameters);
    add_word(out, "--");
    vec_each (word, &words)
        add_word(out, *word);
    return true;
}

bool configuration_parse(struct configuration *out, const request_parameters *parameters, struct error *err)
{
    SCOPED(drop_memory) char *here = getcwd(NULL, 0);
    bool is_parsed = request_get(parameters, "attach") ? parse_attaching(out, here, parameters, err)
                                                       : parse_launching(out, here, parameters, err);
    if (is_parsed)
        vec_push(&out->words, NULL);
    return is_parsed;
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
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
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
