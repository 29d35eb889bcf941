// Translates the frames of mypyc's code. Its C names a line only where an operation can fail:
//
//     cpy_r_r7 = CPyTagged_Str(cpy_r_i);
//     if (unlikely(cpy_r_r7 == NULL)) {
//         CPy_AddTraceback("kern.py", "heavy_part", 4, CPyStatic_globals);
//
// A temporary such as cpy_r_r7 serves one Python statement. So a line of C belongs to the statement of a
// traceback if temporaries connect the two. Otherwise its line is not known.
#include <ctype.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "native/symbols/compiled_python.h"
#include "native/symbols/python_outline.h"

#define FUNCTION_PREFIX "CPyDef_"
#define WRAPPER_PREFIX "CPyPy_"
#define TEMPORARY "cpy_r_r"

enum { LONGEST_STATEMENT = 120 }; // in lines of C

struct traceback {
    char file[1024], function[256];
    int line;
};

static bool read_traceback(const char *text, struct traceback *out)
{
    static const char *const calls[] = {"CPy_AddTraceback(", "CPy_TypeErrorTraceback("};
    text += strspn(text, " ");
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        int used = 0;
        if (!text_starts_with(text, calls[i]) ||
            sscanf(text + strlen(calls[i]), "\"%1023[^\"]\", \"%255[^\"]\",%n", out->file, out->function,
                   &used) != 2 ||
            !used)
            continue;
        out->line = (int)MIN(strtol(text + strlen(calls[i]) + used, NULL, 10), INT32_MAX);
        return out->line > 0;
    }
    return false;
}

// mypyc writes "___" for a dot, and "___3_" for three underscores.
static char *demangle_name(const char *mangled)
{
    if (text_ends_with(mangled, "__top_level__"))
        return alloc_text("<module>");
    buffer name = {0};
    buffer_add_text(&name, "");
    while (*mangled) {
        bool is_underscores = text_starts_with(mangled, "___3_"), is_dot = text_starts_with(mangled, "___");
        if (is_underscores)
            buffer_add_text(&name, "___");
        else
            buffer_add(&name, is_dot ? "." : mangled, 1);
        mangled += is_underscores ? strlen("___3_") : is_dot ? strlen("___") : 1;
    }
    return name.at;
}

// Moves `*text` past its next temporary, and gives that one's number. Fails if there is none.
static bool next_temporary(const char **text, uint64_t *number)
{
    for (const char *found = strstr(*text, TEMPORARY); found; found = strstr(found + 1, TEMPORARY)) {
        char *end;
        *number = strtoul(found + strlen(TEMPORARY), &end, 10);
        *text = end;
        if (isdigit((unsigned char)found[strlen(TEMPORARY)]) && !isalpha((unsigned char)*end) && *end != '_')
            return true;
    }
    return false;
}

static bool uses_any(const char *text, const struct idmap *temporaries)
{
    for (uint64_t number; next_temporary(&text, &number);)
        if (idmap_get(temporaries, number))
            return true;
    return false;
}

static void add_temporaries(const char *text, struct idmap *temporaries)
{
    for (uint64_t number; next_temporary(&text, &number);)
        idmap_put(temporaries, number, 1);
}

// Follows the temporaries of a line through its function, forwards or backwards, to the nearest traceback
// that checks one of them. Returns its line in the source, or 0.
static int follow_temporaries(const struct build_file *c, int c_line, int step)
{
    SCOPED(idmap_fini) struct idmap temporaries = {0};
    add_temporaries(build_file_line(c, c_line), &temporaries);
    for (int distance = 0; distance < LONGEST_STATEMENT; distance++) {
        int number = c_line + step * distance;
        const char *text = build_file_line(c, number);
        if (*text != ' ' && !text_starts_with(text, "CPyL")) // the function's first or last line
            break;
        if (!uses_any(text, &temporaries))
            continue;
        add_temporaries(text, &temporaries);
        struct traceback traceback;
        if (read_traceback(text, &traceback) || read_traceback(build_file_line(c, number + 1), &traceback))
            return traceback.line;
    }
    return 0;
}

// A function that cannot fail has no traceback, but its wrapper, which follows it, has one.
static bool find_first_traceback(const struct build_file *c, int c_line, struct traceback *out)
{
    for (int number = c_line + 1; number <= build_file_last_line(c); number++) {
        const char *text = build_file_line(c, number);
        if (read_traceback(text, out))
            return true;
        if (*text != ' ' && strstr(text, FUNCTION_PREFIX))
            break;
    }
    return false;
}

// Gives the file of a traceback, and the line at which its function begins.
static const struct build_file *find_source(struct build_files *files, const struct build_file *c,
                                            const struct traceback *traceback, int *declared_line)
{
    bool is_lambda = strcmp(traceback->function, "<lambda>") == 0;
    for (int levels = 1; levels < BUILD_FILE_MOST_LEVELS; levels++) {
        SCOPED(drop_memory) char *path = build_file_path_above(c, levels, traceback->file);
        const struct build_file *source = build_files_read_unchanged(files, path);
        if (!source)
            continue;
        if (*traceback->function == '<')
            *declared_line = is_lambda ? traceback->line : 1;
        else
            *declared_line = python_outline_find_def(source, traceback->function, traceback->line);
        return *declared_line ? source : NULL;
    }
    return NULL;
}

static void find_lines(struct build_files *files, const char *c_name, struct compiled_frame *frame)
{
    const struct build_file *c = build_files_read_unchanged(files, frame->declared_file);
    struct traceback first;
    if (!c || !strstr(build_file_line(c, frame->declared_line), c_name) ||
        !find_first_traceback(c, frame->declared_line, &first))
        return;
    int declared_line, line = 0;
    const struct build_file *source = find_source(files, c, &first, &declared_line);
    if (!source)
        return;
    if (frame->file && strcmp(frame->file, frame->declared_file) == 0) {
        line = follow_temporaries(c, frame->line, 1);
        line = line ? line : follow_temporaries(c, frame->line, -1);
    }
    compiled_frame_rename(frame, python_outline_qualify(source, first.function, declared_line));
    compiled_frame_move(frame, source->path, declared_line, line);
}

// mypyc makes a class of each generator and each nested function. Their own code is in one of its methods.
static bool is_added_method(const char *name)
{
    bool is_of_generator =
        text_matches("*_gen.*", name) && !text_ends_with(name, ".__mypyc_generator_helper__");
    return is_of_generator || text_ends_with(name, "_obj.__get__");
}

enum compiled_role mypyc_translate(struct build_files *files, const char *symbol,
                                   struct compiled_frame *frame)
{
    bool has_prefix =
        text_starts_with(symbol, "CPy") && (isupper((unsigned char)symbol[3]) || symbol[3] == '_');
    bool is_in_generated_file =
        frame->declared_file && text_matches("__native*.c", text_file_name(frame->declared_file));
    if (!has_prefix && !is_in_generated_file)
        return COMPILED_NOT_PYTHON;
    SCOPED(drop_memory) char *c_name = alloc_text(frame->name);
    if (text_starts_with(c_name, WRAPPER_PREFIX)) {
        SCOPED(drop_memory) char *name = demangle_name(c_name + strlen(WRAPPER_PREFIX));
        compiled_frame_rename(frame, alloc_printf("%s (wrapper)", name));
    }
    if (!text_starts_with(c_name, FUNCTION_PREFIX))
        return COMPILED_SUPPORT;
    compiled_frame_rename(frame, demangle_name(c_name + strlen(FUNCTION_PREFIX)));
    if (is_added_method(frame->name))
        return COMPILED_SUPPORT;
    find_lines(files, c_name, frame);
    return COMPILED_FUNCTION;
}
