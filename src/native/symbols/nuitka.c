#include "native/symbols/nuitka.h"

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "native/symbols/paths.h"
#include "native/symbols/python_outline.h"

// A function's symbol is like "impl_pkg$mod$$$function__4_outer$$$function__1_inner". That of a generator's
// body has no prefix, and ends like "$$$genobj__1_count_context".
#define SCOPE_SEPARATOR "$$$"
#define FUNCTION_PREFIX "impl_"
#define GENERATOR_SUFFIX "_context"
#define MODULE_PREFIX "module_code_"

static bool section_holds(const struct image *image, const char *name, const char *text)
{
    enum { MOST_SEARCHED = 16 << 20 };
    Elf_Scn *section = image_section(image, name);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf &&
           memmem(data->d_buf, MIN(data->d_size, MOST_SEARCHED), text, strlen(text) + 1);
}

// Nuitka builds app.py in app.build, and writes the result beside them or into app.dist.
static char *find_main_source(const char *path)
{
    const char *file_name = text_file_name(path);
    int folder_length = (int)(file_name - path), stem_length = (int)strcspn(file_name, ".");
    static const char *const ways_up[] = {"", "../"};
    for (size_t i = 0; i < COUNT_OF(ways_up); i++) {
        SCOPED(drop_memory)
        char *stem = alloc_printf("%.*s%s%.*s", folder_length, path, ways_up[i], stem_length, file_name);
        SCOPED(drop_memory) char *source = alloc_printf("%s.py", stem);
        SCOPED(drop_memory) char *build = alloc_printf("%s.build", stem);
        if (access(source, R_OK) == 0 && access(build, X_OK) == 0)
            return path_resolve(NULL, source);
    }
    return NULL;
}

struct nuitka_build nuitka_inspect(const char *path, const struct image *image)
{
    // This search is short, and spares nearly all libraries the others.
    if (!section_holds(image, ".dynstr", "PyFrame_Type"))
        return (struct nuitka_build){0};
    // These are the names of some of its types. A library that only knows of Nuitka may have one of them.
    static const char *const types[] = {"nuitka_module_loader", "compiled_frame", "compiled_cell"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (!section_holds(image, ".rodata", types[i]))
            return (struct nuitka_build){0};
    return (struct nuitka_build){true, image_section(image, ".debug_info") ? find_main_source(path) : NULL};
}

static char *module_from_c(const char *c_name, size_t length)
{
    char *module = alloc_copy(c_name, length);
    for (char *dollar = strchr(module, '$'); dollar; dollar = strchr(dollar, '$'))
        *dollar = '.';
    return module;
}

// Sets the frame's name and module. Fails for a function that is none of the author's.
static bool read_symbol(struct compiled_frame *frame)
{
    const char *symbol = frame->name;
    if (text_starts_with(symbol, MODULE_PREFIX)) {
        frame->module = module_from_c(symbol + strlen(MODULE_PREFIX), strlen(symbol) - strlen(MODULE_PREFIX));
        compiled_frame_rename(frame, alloc_text("<module>"));
        return true;
    }
    bool is_function = text_starts_with(symbol, FUNCTION_PREFIX);
    const char *first_scope = strstr(symbol, SCOPE_SEPARATOR);
    if (!first_scope || strstr(symbol, "helper_function") ||
        !(is_function || text_ends_with(symbol, GENERATOR_SUFFIX)))
        return false;
    const char *last_scope = first_scope;
    while (strstr(last_scope + 1, SCOPE_SEPARATOR))
        last_scope = strstr(last_scope + 1, SCOPE_SEPARATOR);
    const char *number = strstr(last_scope, "__");
    const char *before_name = number ? strchr(number + strlen("__"), '_') : NULL;
    size_t suffix_length = is_function ? 0 : strlen(GENERATOR_SUFFIX);
    if (!before_name || strlen(before_name + 1) <= suffix_length)
        return false;

    const char *module = is_function ? symbol + strlen(FUNCTION_PREFIX) : symbol;
    frame->module = module_from_c(module, (size_t)(first_scope - module));
    SCOPED(drop_memory) char *name = alloc_copy(before_name + 1, strlen(before_name + 1) - suffix_length);
    bool is_nameless = strcmp(name, "lambda") == 0 || strcmp(name, "genexpr") == 0;
    compiled_frame_rename(frame, is_nameless ? alloc_printf("<%s>", name) : MOVE(name));
    return true;
}

static const struct build_file *find_source(struct build_files *files, const char *main_source,
                                            const char *module)
{
    if (strcmp(module, "__main__") == 0)
        return build_files_read_unchanged(files, main_source);
    SCOPED(drop_memory)
    char *stem =
        alloc_printf("%.*s%s", (int)(text_file_name(main_source) - main_source), main_source, module);
    for (char *dot = strchr(text_file_name(stem), '.'); dot; dot = strchr(dot, '.'))
        *dot = '/';
    SCOPED(drop_memory) char *package = alloc_printf("%s/__init__.py", stem);
    SCOPED(drop_memory) char *file = alloc_printf("%s.py", stem);
    const struct build_file *source = build_files_read_unchanged(files, package);
    return source ? source : build_files_read_unchanged(files, file);
}

// The C of each operation that can fail is followed by "exception_lineno = 4;". This reads that number, or
// returns 0.
static int read_line_number(const char *text)
{
    static const char assignment[] = "exception_lineno = ";
    const char *found = strstr(text, assignment);
    return found ? (int)MIN(strtol(found + strlen(assignment), NULL, 10), INT32_MAX) : 0;
}

// The C of a statement begins with a brace, and has no labels or jumps but those for errors, which are
// indented. The end of a loop's body gives other threads their turn.
static bool begins_other_statement(const char *text)
{
    return strcmp(text, "{") == 0 || text_ends_with(text, ":;") || text_starts_with(text, "goto ") ||
           text_starts_with(text, "static ") || strstr(text, "CONSIDER_THREADING");
}

// 0 if nothing that follows in its statement can fail.
static int line_of_statement(const struct build_file *c, int c_line)
{
    for (int number = c_line; number > 0 && number <= build_file_last_line(c); number++) {
        const char *text = build_file_line(c, number);
        if (number > c_line && begins_other_statement(text))
            break;
        if (read_line_number(text) > 0)
            return read_line_number(text);
    }
    return 0;
}

// The first line of a function that its C names, or 0. The C of a generator's body follows that of the
// function which makes it.
static int first_named_line(const struct build_file *c, int c_line)
{
    for (int number = c_line + 1; number > 1 && number <= build_file_last_line(c); number++) {
        const char *text = build_file_line(c, number);
        if (text_starts_with(text, "static PyObject *" FUNCTION_PREFIX))
            break;
        if (read_line_number(text) > 0)
            return read_line_number(text);
    }
    return 0;
}

enum compiled_role nuitka_translate(struct build_files *files, const struct nuitka_build *build,
                                    struct compiled_frame *frame)
{
    if (!build->main_source || !read_symbol(frame))
        return COMPILED_SUPPORT;
    const struct build_file *source = find_source(files, build->main_source, frame->module);
    const struct build_file *c = source ? build_files_read_unchanged(files, frame->declared_file) : NULL;
    int declared_line = 0, line = 0;
    if (c && frame->file && strcmp(frame->file, frame->declared_file) == 0)
        line = line_of_statement(c, frame->line);
    if (strcmp(frame->name, "<module>") == 0) {
        declared_line = 1;
    } else if (c) {
        int first = first_named_line(c, frame->declared_line);
        declared_line = *frame->name == '<' ? first : python_outline_find_def(source, frame->name, first);
        compiled_frame_rename(frame, python_outline_qualify(source, frame->name, declared_line));
    }
    if (source) {
        free(frame->module);
        frame->module = path_python_module(source->path);
    }
    compiled_frame_move(frame, source ? source->path : NULL, declared_line, line);
    return COMPILED_FUNCTION;
}
