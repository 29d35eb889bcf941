#include "record/jit/naming.h"

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "native/symbols/demangle.h"
#include "native/symbols/paths.h"
#include "record/jit/numba.h"
#include "record/stacks/python_code.h"

#define JIT_MODULE "[jit]"

struct naming {
    struct recording *recording;
    const struct jit_regions *regions;
    location_id location;
    size_t depth;
};

// The function that the object was made for, if that is one of Numba's with a name of its own.
static bool find_main_function(struct jit_object *object, struct numba_name *out)
{
    jit_object_read(object);
    vec_each (symbol, &object->symbols.symbols) {
        if (!strstr(symbol->name, NUMBA_PARALLEL_LOOP) && numba_name_parse(symbol->name, out) &&
            out->is_wrapper) {
            out->is_wrapper = false;
            return true;
        }
        numba_name_fini(out);
    }
    return false;
}

// A parallel loop is compiled apart, under a name that says nothing. The first function to mention it is the
// one that it is written in.
static void name_after_owner(const struct jit_regions *regions, struct numba_name *name)
{
    SCOPED(numba_name_fini) struct numba_name loop = *name;
    *name = (struct numba_name){0};
    vec_each (object, &regions->objects)
        if (memmem((*object)->image->bytes, (*object)->image->size, loop.function.at, loop.function.count) &&
            find_main_function(*object, name))
            return;
    buffer_add_text(&name->function, "<parallel loop>");
    buffer_add_text(&name->module, JIT_MODULE);
}

// Whether a frame is the user's own code, a library's or the interpreter's.
static enum frame_origin origin_of(const struct recording *recording, const char *symbol, const char *file,
                                   const char *python_module)
{
    if (text_starts_with(symbol, "py::")) // CPython's trampolines for perf repeat its own frames
        return ORIGIN_INTERPRETER;
    if (file && text_ends_with(file, ".py"))
        return path_is_python_library(file) ? ORIGIN_LIBRARY : ORIGIN_USER;
    if (python_module)
        return python_codes_know_package(recording, python_module) ? ORIGIN_LIBRARY : ORIGIN_USER;
    return file && !path_is_native_library(file) ? ORIGIN_USER : ORIGIN_LIBRARY;
}

static void add_frame(struct naming *naming, const struct source_scope *scope, const char *module)
{
    SCOPED(numba_name_fini) struct numba_name numba = {0};
    bool is_numba = numba_name_parse(scope->symbol, &numba);
    if (is_numba && text_starts_with(numba.function.at, NUMBA_PARALLEL_LOOP))
        name_after_owner(naming->regions, &numba);
    SCOPED(drop_memory)
    char *name = is_numba ? alloc_printf("%s%s", numba.function.at, numba.is_wrapper ? ".<wrapper>" : "")
                 : text_starts_with(scope->symbol, "_") ? demangle(scope->symbol, "")
                                                        : alloc_text(scope->symbol);
    SCOPED(drop_memory)
    char *file = scope->file && *scope->file ? path_resolve(scope->folder, scope->file) : NULL;
    SCOPED(drop_memory)
    char *declared_file = scope->declared_file && *scope->declared_file
                              ? path_resolve(scope->folder, scope->declared_file)
                              : NULL;
    struct function_description function = {
        .name = name,
        .module = is_numba  ? buffer_text(&numba.module)
                  : *module ? module
                            : JIT_MODULE,
        .file = declared_file,
        .line = scope->declared_line,
        .kind = FRAME_JIT,
        .origin = numba.is_wrapper
                      ? ORIGIN_LIBRARY
                      : origin_of(naming->recording, scope->symbol, declared_file, numba.module.at)};
    struct catalog *catalog = naming->recording->catalog;
    catalog_frame(catalog, naming->location, naming->depth++, catalog_function(catalog, &function),
                  catalog_file(catalog, file), scope->line);
}

static void name_in_function(struct naming *naming, const struct jit_function *function, uint64_t address)
{
    struct source_scope scope = {
        .symbol = function->name, .declared_file = function->file, .file = function->file};
    uint64_t nearest_end = UINT64_MAX;
    vec_each (line, &function->lines) {
        int number = (int)(line->line & INT32_MAX);
        if (number && (!scope.declared_line || number < scope.declared_line))
            scope.declared_line = number;
        if (address - function->start < line->end && line->end < nearest_end) {
            nearest_end = line->end;
            scope.line = number;
        }
    }
    add_frame(naming, &scope, function->module);
}

static void name_in_object(struct naming *naming, const struct jit_region *region, uint64_t address)
{
    struct jit_object *object = region->object;
    SCOPED(drop_vec) source_scope_vec scopes = {0};
    jit_object_read(object);
    if (object->debug_info)
        debug_info_scopes(object->debug_info, address, &scopes);
    const struct symbol *symbol = symbol_table_find(&object->symbols, address, region->start);
    if (symbol)
        vec_slot(&scopes, 0)->symbol = symbol->name;
    vec_each (scope, &scopes)
        if (scope->symbol)
            add_frame(naming, scope, "");
}

void jit_name(struct recording *recording, const struct jit_regions *regions, const struct jit_region *region,
              uint64_t address, location_id location)
{
    struct naming naming = {recording, regions, location, 0};
    if (region->object)
        name_in_object(&naming, region, address);
    vec_each (function, &region->functions)
        if (address >= function->start && address < function->end)
            name_in_function(&naming, function, address);
    if (!naming.depth)
        jit_name_unknown(recording->catalog, location);
}

void jit_name_unknown(struct catalog *catalog, location_id location)
{
    struct function_description function = {
        .name = "[generated code]", .module = "", .kind = FRAME_JIT, .origin = ORIGIN_LIBRARY};
    catalog_frame(catalog, location, 0, catalog_function(catalog, &function), 0, 0);
}
