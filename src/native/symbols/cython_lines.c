// Translates the frames of Cython's code. Before the C of each statement, Cython writes a "marker": a comment
// with the statement's file and line, and then that line's text among its neighbours.
//
//     /* "kern.pyx":4
//      *     for i in range(n):
//      *         total += i             # <<<<<<<<<<<<<<
#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "native/symbols/compiled_python.h"

#define PREFIX "__pyx_"
#define MODULE_PREFIX PREFIX "pymod_exec_"
#define DIGITS "0123456789"
#define ARROW "             # <<<<<<<<<<<<<<"

struct marker {
    const char *file; // it is not followed by a NUL
    size_t file_length;
    int line;
};

static bool read_marker(const struct build_file *c, int c_line, struct marker *out)
{
    const char *text = build_file_line(c, c_line);
    text += strspn(text, " ");
    const char *end = text_starts_with(text, "/* \"") ? strstr(text + strlen("/* \""), "\":") : NULL;
    if (!end)
        return false;
    const char *file = text + strlen("/* \"");
    char *after_number;
    long line = strtol(end + strlen("\":"), &after_number, 10);
    *out = (struct marker){file, (size_t)(end - file), (int)line};
    return line > 0 && line <= INT32_MAX && !*after_number;
}

static bool find_marker_above(const struct build_file *c, int c_line, struct marker *out)
{
    for (int number = MIN(c_line, build_file_last_line(c)); number > 0; number--)
        if (read_marker(c, number, out))
            return true;
    return false;
}

static bool have_same_file(const struct marker *one, const struct marker *other)
{
    return one->file_length == other->file_length && memcmp(one->file, other->file, one->file_length) == 0;
}

// Cython quotes only ASCII characters, and no blanks at a line's end.
static const char *skip_unquoted(const char *text)
{
    while (*text && ((unsigned char)*text >= 0x80 || (unsigned char)*text <= ' '))
        text++;
    return text;
}

// Whether the marker at this line of the C file quotes `line`.
static bool quotes_line(const struct build_file *c, int c_line, const char *line)
{
    enum { MOST_NEIGHBOURS = 2 };
    for (int number = c_line + 1; number <= c_line + 1 + MOST_NEIGHBOURS; number++) {
        const char *quote = build_file_line(c, number);
        if (!text_starts_with(quote, " * ") || !text_ends_with(quote, ARROW))
            continue;
        if (strstr(quote, "[inserted by cython"))
            return true;
        const char *end = skip_unquoted(quote + strlen(quote) - strlen(ARROW));
        const char *original = skip_unquoted(line);
        for (quote = skip_unquoted(quote + strlen(" * ")); quote < end && *quote == *original;) {
            quote = skip_unquoted(quote + 1);
            original = skip_unquoted(original + 1);
        }
        return quote == end && !*original;
    }
    return false;
}

// Whether `source` is the file that the markers with this name quote, as it was then.
static bool is_quoted(struct build_files *files, const struct build_file *c, const struct marker *named,
                      const struct build_file *source)
{
    enum { UNCHECKED, QUOTED, NOT_QUOTED };
    uint64_t key = hash_bytes(hash_word((uint64_t)c, (uint64_t)source), named->file, named->file_length);
    if (idmap_get(&files->verdicts, key) == UNCHECKED) {
        bool agrees = true;
        for (int number = 1; number <= build_file_last_line(c) && agrees; number++) {
            struct marker marker;
            if (read_marker(c, number, &marker) && have_same_file(&marker, named))
                agrees = quotes_line(c, number, build_file_line(source, marker.line));
        }
        idmap_put(&files->verdicts, key, agrees ? QUOTED : NOT_QUOTED);
    }
    return idmap_get(&files->verdicts, key) == QUOTED;
}

static const struct build_file *find_source(struct build_files *files, const struct build_file *c,
                                            const struct marker *marker)
{
    SCOPED(drop_memory) char *relative = alloc_copy(marker->file, marker->file_length);
    // The C file is usually beside its source, whatever folders the marker names.
    SCOPED(drop_memory) char *beside = build_file_path_above(c, 0, text_file_name(relative));
    const struct build_file *source = build_files_read(files, beside);
    if (source && is_quoted(files, c, marker, source))
        return source;
    for (int levels = 0; levels < BUILD_FILE_MOST_LEVELS; levels++) {
        SCOPED(drop_memory) char *path = build_file_path_above(c, levels, relative);
        source = build_files_read(files, path);
        if (source && is_quoted(files, c, marker, source))
            return source;
    }
    return NULL;
}

// Whether the function is made from a `def`, a `cdef` or a module's body. Cython's own helpers that are
// written in Cython are too, but their modules have names like "View.MemoryView".
static bool is_from_source(const char *symbol)
{
    static const char *const kinds[] = {"f_", "pf_", "pw_", "gb_", "fuse_", "lambda_", "pymod_exec_"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_starts_with(symbol + strlen(PREFIX), kinds[i]))
            return !strstr(symbol, "View_dot_MemoryView");
    return false;
}

// The body of a generator or a coroutine has only a number for a name. It follows the function that makes it,
// which gives its own name to tracebacks as "module.Class.method". NULL if that is not found.
static char *name_of_generator(const struct build_file *c, int c_line)
{
    static const char traceback[] = "__Pyx_AddTraceback(\"", module_macro[] = "#define __Pyx_MODULE_NAME \"";
    const char *name = NULL;
    for (int number = c_line; number > 0; number--) {
        const char *text = build_file_line(c, number);
        if (!name && strstr(text, traceback))
            name = strstr(text, traceback) + strlen(traceback);
        if (name && text_starts_with(text, module_macro)) {
            size_t module_length = strcspn(text + strlen(module_macro), "\"");
            if (strncmp(name, text + strlen(module_macro), module_length) == 0 && name[module_length] == '.')
                name += module_length + 1;
            break;
        }
    }
    return name ? alloc_copy(name, strcspn(name, "\"")) : NULL;
}

// The line of C at which the frame's function begins, or 0 if the file is not the one that was compiled. The
// body of a `prange` is a function of its own, which OpenMP has taken out of another.
static int find_start_in_c(const struct build_file *c, const char *symbol, const struct compiled_frame *frame)
{
    int start = frame->declared_line;
    if (strstr(symbol, "._omp_fn."))
        for (start = MIN(frame->line, build_file_last_line(c)); start > 0; start--)
            if (text_starts_with(build_file_line(c, start), "static "))
                break;
    return strstr(build_file_line(c, start), PREFIX) ? start : 0;
}

static bool move_to_source(struct build_files *files, const char *symbol, struct compiled_frame *frame)
{
    const char *c_path = frame->declared_file ? frame->declared_file : frame->file;
    const struct build_file *c = build_files_read_unchanged(files, c_path);
    int start = c ? find_start_in_c(c, symbol, frame) : 0;
    struct marker declared, current;
    if (!start || !find_marker_above(c, start, &declared))
        return false;
    // At the edge of an inlined call, DWARF can give a line of the header that was called.
    if (!frame->file || strcmp(frame->file, c_path) != 0 || !find_marker_above(c, frame->line, &current))
        current = (struct marker){declared.file, declared.file_length, 0};
    // A module's function has no marker of its own, and begins with Cython's own work.
    if (text_starts_with(symbol, MODULE_PREFIX)) {
        current.line = current.file == declared.file ? 0 : current.line;
        declared = (struct marker){current.file, current.file_length, 1};
    }
    const struct build_file *declared_source = find_source(files, c, &declared);
    const struct build_file *source = find_source(files, c, &current);
    if (!declared_source || !source)
        return false;

    char *generator_name = text_starts_with(symbol, PREFIX "gb_") ? name_of_generator(c, start) : NULL;
    if (generator_name)
        compiled_frame_rename(frame, generator_name);
    compiled_frame_move(frame, declared_source->path, declared.line, current.line);
    free(frame->file); // `include` can put another file's statements into a function
    frame->file = alloc_text(source->path);
    return true;
}

enum compiled_role cython_translate(struct build_files *files, const char *symbol,
                                    struct compiled_frame *frame)
{
    // In C++ the symbol is mangled around Cython's own name.
    const char *own = text_starts_with(symbol, "_Z") ? symbol + strcspn(symbol, DIGITS) : symbol;
    own += strspn(own, DIGITS);
    if (text_starts_with(own, "__Pyx_"))
        return COMPILED_SUPPORT;
    if (!text_starts_with(own, PREFIX))
        return COMPILED_NOT_PYTHON;
    if (!is_from_source(own))
        return COMPILED_SUPPORT;
    if (text_starts_with(own, MODULE_PREFIX))
        compiled_frame_rename(frame, alloc_text("<module>"));
    // Without DWARF a wrapper may have the function's body inlined into it, and so stands for that too.
    if (!move_to_source(files, own, frame) || !strstr(own, PREFIX "pw_"))
        return COMPILED_FUNCTION;
    compiled_frame_rename(frame, alloc_printf("%s (wrapper)", frame->name));
    return COMPILED_SUPPORT;
}
