#include "record/origins/string_code.h"

#include <ctype.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
enum { LARGEST_FILE = 1 << 20, MOST_FILES = 1 << 14, MOST_PATTERNS = 1 << 11 };

// Prompts, notebooks, timeit, doctest, subinterpreters and cloudpickle compile what the user wrote under
// these names.
static bool is_typed_by_user(const char *file)
{
    static const char *const starts[] = {"<stdin",        "<console>",    "<input>",   "<python-input-",
                                         "<ipython-",     "<cell",        "<command-", "<timed ",
                                         "<magic-timeit", "<timeit-src>", "<doctest ", "<script>",
                                         "<dynamic-code>"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(file, starts[i]))
            return true;
    return false;
}

// Methods do not count, since re.compile() and model.eval() compile no Python.
static bool calls_builtin(const char *text, const char *call)
{
    for (const char *found = strstr(text, call); found; found = strstr(found + 1, call))
        if (found == text || !strchr(NAME_CHARACTERS ".", found[-1]))
            return true;
    return false;
}

static bool compiles_strings(const char *text)
{
    return calls_builtin(text, "exec(") || calls_builtin(text, "eval(") || calls_builtin(text, "compile(");
}

static void add_pattern(struct interner *patterns, const char *name, size_t length, bool is_whole)
{
    SCOPED(drop_memory) char *pattern = alloc_printf("%.*s%s", (int)length, name, is_whole ? "" : "*");
    if (patterns->entries.count < MOST_PATTERNS)
        intern_text(patterns, pattern);
}

// Finds "def step(" and "def step_{number}(".
static void find_function_names(const char *text, struct interner *patterns)
{
    for (const char *found = strstr(text, "def "); found; found = strstr(found + 1, "def ")) {
        const char *name = found + strlen("def ");
        size_t length = strspn(name, NAME_CHARACTERS);
        bool is_formatted = name[length] && strchr("{%\"'", name[length]);
        if (is_formatted || name[length] == '(')
            add_pattern(patterns, name, length, !is_formatted);
    }
}

// Finds the start of a string such as "<rule {number}>".
static void find_file_names(const char *text, struct interner *patterns)
{
    for (const char *found = strchr(text, '<'); found; found = strchr(found + 1, '<')) {
        bool begins_string = found > text && strchr("\"'", found[-1]);
        if (begins_string && isalpha((unsigned char)found[1]))
            add_pattern(patterns, found, 1 + strspn(found + 1, NAME_CHARACTERS), false);
    }
}

static void read_new_files(struct string_code_evidence *evidence, pid_t pid)
{
    for (; evidence->files_read < evidence->user_files.entries.count; evidence->files_read++) {
        const char *path = evidence->user_files.entries.at[evidence->files_read].bytes;
        SCOPED(drop_vec) buffer text = {0};
        if (!proc_add_file_as_seen(&text, pid, path, LARGEST_FILE) || !compiles_strings(buffer_text(&text)))
            continue;
        evidence->compiles_strings = true;
        find_function_names(text.at, &evidence->patterns);
        find_file_names(text.at, &evidence->patterns);
    }
}

// A pattern for a file's name says nothing about a function's, nor the other way round.
static bool is_spelled_out(const struct interner *patterns, const char *name)
{
    vec_each (entry, &patterns->entries) {
        const char *pattern = entry->bytes;
        if ((*pattern == '<') == (*name == '<') && text_matches(pattern, name))
            return true;
    }
    return false;
}

static bool is_in_command(const char *command, const char *file, const char *name)
{
    SCOPED(interner_fini) struct interner patterns = {0};
    find_function_names(command, &patterns);
    find_file_names(command, &patterns);
    if (strcmp(file, "<string>") != 0)
        return is_spelled_out(&patterns, file);
    if (strcmp(name, "<lambda>") == 0)
        return strstr(command, "lambda") != NULL;
    SCOPED(drop_memory) char *class_statement = alloc_printf("class %s", name);
    return *name == '<' || is_spelled_out(&patterns, name) || strstr(command, class_statement);
}

static bool is_in_user_files(const struct string_code_evidence *evidence, const char *file, const char *name)
{
    if (strcmp(file, "<string>") != 0)
        return is_spelled_out(&evidence->patterns, file);
    // Nearly every file has its own __init__, and a named tuple's __new__ is a lambda.
    if (text_matches("__*__", name) || strcmp(name, "<lambda>") == 0)
        return false;
    bool is_module_or_comprehension = *name == '<';
    return is_module_or_comprehension ? evidence->compiles_strings
                                      : is_spelled_out(&evidence->patterns, name);
}

void string_code_add_user_file(struct string_code_evidence *evidence, const char *path)
{
    if (evidence->user_files.entries.count < MOST_FILES)
        intern_text(&evidence->user_files, path);
}

bool string_code_is_users(struct string_code_evidence *evidence, pid_t pid, const char *command,
                          const char *file, const char *function)
{
    if (is_typed_by_user(file))
        return true;
    if (text_starts_with(function, "__create_fn__")) // dataclasses compiles its methods inside this function
        return false;
    const char *last_dot = strrchr(function, '.');
    const char *name = last_dot && last_dot[1] ? last_dot + 1 : function;
    if (command && is_in_command(command, file, name))
        return true;
    read_new_files(evidence, pid);
    return is_in_user_files(evidence, file, name);
}

void string_code_evidence_fini(struct string_code_evidence *evidence)
{
    interner_fini(&evidence->user_files);
    interner_fini(&evidence->patterns);
}
