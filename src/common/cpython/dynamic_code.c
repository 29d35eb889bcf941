#include "common/cpython/dynamic_code.h"

#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/cpython/dicts.h"
#include "common/cpython/frames.h"

enum { LIST_TYPE = 1 << 25, TUPLE_TYPE = 1 << 26 }; // of tp_flags
enum { WORD = sizeof(uint64_t), NAME_ROOM = 48, FILE_ROOM = 384, MOST_CLASSES = 64, MOST_WRAPPERS = 4 };

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static uint64_t item_named(const struct cpython_objects *objects, uint64_t dict, const char *name)
{
    return cpython_item_by_characters(objects, dict, name, strlen(name), 1);
}

static uint64_t item_at(const struct cpython_objects *objects, struct cpython_items items, uint64_t index)
{
    return index < items.count ? cpython_field(objects, items.address, index * WORD) : 0;
}

static uint64_t text_or_0(const struct cpython_objects *objects, uint64_t object)
{
    return cpython_flags_of(objects, object) & CPYTHON_TEXT_TYPE ? object : 0;
}

static bool has_builtin_type(const struct cpython_objects *objects, uint64_t object, const char *name)
{
    char actual[CPYTHON_TYPE_NAME_ROOM];
    cpython_builtin_type_name(objects, object, actual);
    return strcmp(actual, name) == 0;
}

// Copies the characters as they are stored, and a zero after them. Fails if they do not fit.
static bool copy_characters(const struct cpython_objects *objects, const struct cpython_contents *text,
                            char *out, size_t room)
{
    uint64_t size = text->length * text->width;
    if (size >= room || !cpython_copy(objects, text->address, out, size))
        return false;
    out[size] = '\0';
    return true;
}

struct cpython_items cpython_items_of(const struct cpython_objects *objects, uint64_t list_or_tuple)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t flags = cpython_flags_of(objects, list_or_tuple);
    if (!(flags & (LIST_TYPE | TUPLE_TYPE)))
        return (struct cpython_items){0};
    uint64_t address = flags & LIST_TYPE ? cpython_field(objects, list_or_tuple, at->list_items)
                                         : list_or_tuple + at->tuple_items;
    return (struct cpython_items){address, cpython_field(objects, list_or_tuple, at->object_size)};
}

bool cpython_read_magnitude(const struct cpython_objects *objects, uint64_t object, double *out)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    char type[CPYTHON_TYPE_NAME_ROOM];
    cpython_builtin_type_name(objects, object, type);
    if (strcmp(type, "float") == 0) {
        *out = __builtin_fabs(double_from_bits(cpython_first_field(objects, object)));
        return true;
    }
    if (strcmp(type, "int") != 0)
        return false;
    // An int's first word holds the number of its 30-bit digits, and its sign.
    uint64_t size = cpython_first_field(objects, object);
    uint64_t digit_count = ((int64_t)size < 0 ? -size : size) >> at->int_size_shift;
    uint32_t digit = 0;
    if (digit_count > 1 ||
        (digit_count && !cpython_copy(objects, object + at->object_size + WORD, &digit, sizeof digit)))
        return false;
    *out = digit;
    return true;
}

// The name under which its class keeps a method that dataclasses or attrs has generated; else NULL.
static const char *generated_method_name(const struct cpython_objects *objects,
                                         const struct cpython_code *code, const char *name, const char *file)
{
    // dataclasses compiles each method inside a function, and before 3.13 one method at a time.
    static const char in_factory[] = "__create_fn__.<locals>.";
    enum { LINE_IN_FACTORY = 2 };
    if (starts_with(name, in_factory))
        return name + strlen(in_factory);
    if (!starts_with(name, "__") || strcmp(name, "__create_fn__") == 0)
        return NULL;
    bool may_be_of_dataclass = !cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_QUALIFIED_NAMES) &&
                               code->first_line <= LINE_IN_FACTORY &&
                               (strcmp(file, "<string>") == 0 || strcmp(file, CPYTHON_PICKLED_FILE) == 0);
    return may_be_of_dataclass || starts_with(file, "<attrs generated ") ? name : NULL;
}

// Whether the function has this code, or wraps one that has, as functools.wraps records it.
static bool runs_code(const struct cpython_objects *objects, uint64_t function, uint64_t code)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    for (int depth = 0; depth < MOST_WRAPPERS && has_builtin_type(objects, function, "function"); depth++) {
        if (cpython_field(objects, function, at->function_code) == code)
            return true;
        function = item_named(objects, cpython_field(objects, function, at->function_dict), "__wrapped__");
    }
    return false;
}

// A method's first variable is an instance of its class or of a subclass. The class is the one that has a
// function with this very code, so a frame that is read at a bad moment gives no class, not a wrong one.
static void find_class(const struct cpython_objects *objects, const struct cpython_code *code,
                       const char *method, struct cpython_dynamic_code *out)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t self = cpython_field(objects, code->frame, at->frame_locals) & ~(uint64_t)CPYTHON_TAG_BITS;
    struct cpython_items classes =
        cpython_items_of(objects, cpython_field(objects, cpython_type_of(objects, self), at->type_mro));
    for (uint64_t i = 0; i < MIN(classes.count, MOST_CLASSES); i++) {
        uint64_t type = item_at(objects, classes, i);
        uint64_t members = cpython_field(objects, type, at->type_dict);
        if ((cpython_field(objects, type, at->type_flags) & CPYTHON_HEAP_TYPE) &&
            runs_code(objects, item_named(objects, members, method), code->address)) {
            out->class_name = text_or_0(objects, cpython_field(objects, type, at->type_qualified_name));
            out->class_module = text_or_0(objects, item_named(objects, members, "__module__"));
            break;
        }
    }
    out->lacks_class = !out->class_name;
}

// An entry of linecache.cache is a tuple: the size, the time of the file's last change, the lines and a path.
static struct cpython_items find_lines(const struct cpython_objects *objects, const char *file,
                                       const struct cpython_contents *stored)
{
    enum { CHANGE_TIME = 1, LINES = 2 };
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t interpreter = cpython_field(objects, objects->runtime->interpreters, 0);
    // Each subinterpreter has a linecache of its own, and a frame does not say which it runs in.
    if (cpython_field(objects, interpreter, at->interpreter_next))
        return (struct cpython_items){0};
    uint64_t modules = cpython_field(objects, interpreter, at->interpreter_modules);
    uint64_t module_dict = cpython_first_field(objects, item_named(objects, modules, "linecache"));
    uint64_t cache = item_named(objects, module_dict, "cache");
    struct cpython_items entry =
        cpython_items_of(objects, cpython_item_by_characters(objects, cache, file,
                                                             stored->length * stored->width, stored->width));
    bool is_from_disk =
        *file != '<' && has_builtin_type(objects, item_at(objects, entry, CHANGE_TIME), "float");
    return is_from_disk ? (struct cpython_items){0}
                        : cpython_items_of(objects, item_at(objects, entry, LINES));
}

static bool is_installed(const char *file)
{
    return starts_with(file, "<frozen ") || strstr(file, "/lib/python3") || strstr(file, "-packages/");
}

void cpython_find_dynamic_code(const struct cpython_objects *objects, const struct cpython_code *code,
                               const struct cpython_code_contents *contents, struct cpython_dynamic_code *out)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    char file[FILE_ROOM], name[NAME_ROOM];
    *out = (struct cpython_dynamic_code){0};
    if (!cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_COMPACT_DICTS) ||
        !copy_characters(objects, &contents->file, file, sizeof file) || is_installed(file))
        return;

    bool may_be_generated = *file == '<' && copy_characters(objects, &contents->name, name, sizeof name);
    const char *method = may_be_generated ? generated_method_name(objects, code, name, file) : NULL;
    if (method)
        find_class(objects, code, method, out);

    if (strcmp(file, CPYTHON_PICKLED_FILE) != 0) {
        out->lines = find_lines(objects, file, &contents->file);
        out->file_hash = hash_bytes(0, file, contents->file.length * contents->file.width);
    } else if (!out->class_name) {
        uint64_t globals = cpython_field(objects, code->frame, at->frame_globals);
        out->module_file = text_or_0(objects, item_named(objects, globals, "__file__"));
    }
}
