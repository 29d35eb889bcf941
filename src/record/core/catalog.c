#include "record/core/catalog.h"

#include <pthread.h>
#include <stdarg.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/cut_text.h"
#include "common/base/hash.h"
#include "common/base/intern.h"
#include "native/symbols/python_tokens.h"
#include "native/symbols/source_text.h"
#include "record/origins/package_names.h"

enum { MOST_WARNINGS = 1000, NAME_ROOM = 64 << 10 };

struct catalog {
    pthread_mutex_t lock;
    struct store_writer *writer;
    const struct record_options *options;
    struct interner files, functions, warnings;
    struct idmap lines;
    // For code that has no file. The first gives files by a hash of a name and a text, and the second gives
    // the number of texts by a hash of a name.
    struct idmap files_by_text, text_counts;
    struct idmap stored_texts; // a set of those files
    struct idmap text_doubts;  // gives an `enum text_doubt` by file
    uint32_t locations;
    int64_t start_unix_ns;
    struct source_places sources;
};

static struct catalog *lock(struct catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    return catalog;
}

static void unlock(struct catalog **catalog)
{
    pthread_mutex_unlock(&(*catalog)->lock);
}

// Rows are queued under the lock, so that their ids are in order wherever a recording is cut off.
#define LOCKED(catalog) SCOPED(unlock) __attribute__((unused)) struct catalog *locked_ = lock(catalog)

struct catalog *catalog_new(struct store_writer *writer, const struct record_options *options)
{
    struct catalog *catalog = NEW(struct catalog);
    *catalog = (struct catalog){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .writer = writer,
                                .options = options,
                                .sources = {-1, &options->search_dirs, SOURCE_ARCHIVES_INIT},
                                .start_unix_ns = clock_read_ns(CLOCK_REALTIME)};
    return catalog;
}

void catalog_read_sources_as(struct catalog *catalog, int proc_fd, int64_t start_unix_ns)
{
    catalog->start_unix_ns = start_unix_ns;
    catalog->sources.root_fd = source_text_open_root(proc_fd);
}

void catalog_free(struct catalog *catalog)
{
    drop_fd(&catalog->sources.root_fd);
    source_archives_fini(&catalog->sources.archives);
    interner_fini(&catalog->files);
    interner_fini(&catalog->functions);
    interner_fini(&catalog->warnings);
    idmap_fini(&catalog->lines);
    idmap_fini(&catalog->files_by_text);
    idmap_fini(&catalog->text_counts);
    idmap_fini(&catalog->stored_texts);
    idmap_fini(&catalog->text_doubts);
    free(catalog);
}

static file_id intern_file(struct catalog *catalog, const char *path, bool *added)
{
    LOCKED(catalog);
    uint32_t id = intern(&catalog->files, path, strlen(path), added);
    if (*added)
        store_put(catalog->writer, STORE_FILES, STORE_INTEGER(id), STORE_TEXT(path), STORE_TEXT(NULL));
    return id;
}

file_id catalog_file(struct catalog *catalog, const char *path)
{
    bool added = false;
    uint32_t id = path ? intern_file(catalog, path, &added) : 0;
    SCOPED(drop_vec) buffer text = {0};
    if (!added || catalog->options->no_source)
        return id;
    if (source_text_read(&catalog->sources, path, &text)) {
        store_put(catalog->writer, STORE_FILES, STORE_INTEGER(id), STORE_TEXT(path),
                  STORE_COMPRESSED_TEXT(text.at));
        if (source_text_was_edited(&catalog->sources, path, catalog->start_unix_ns))
            catalog_warn(catalog, "source_changed",
                         "%s was changed after the program started, so its text may not be the one that ran.",
                         path);
    }
    return id;
}

struct source_places *catalog_source_places(struct catalog *catalog)
{
    return &catalog->sources;
}

// `text` may be NULL.
static void put_text_of_code(struct catalog *catalog, file_id file, const char *text)
{
    SCOPED(drop_vec) buffer without_comments = {0};
    enum text_doubt doubt = idmap_get(&catalog->text_doubts, file);
    if (catalog->options->no_source || doubt == DOUBT_ALL)
        text = NULL;
    if (text && doubt == DOUBT_COMMENTS) {
        python_text_without_comments(text, &without_comments);
        text = without_comments.at;
    }
    if (text)
        store_let_text_expire(catalog->writer, file);
    store_put(catalog->writer, STORE_FILES, STORE_INTEGER(file),
              STORE_TEXT(interned_at(&catalog->files, file).bytes), STORE_COMPRESSED_TEXT(text));
    idmap_put(&catalog->stored_texts, file, 1);
}

// Adds a file under the first of "PATH", "PATH #2" and so on that no other has.
static file_id add_numbered_file(struct catalog *catalog, const char *path, uint64_t hash_of_path)
{
    for (uint32_t number = idmap_get(&catalog->text_counts, hash_of_path) + 1;; number++) {
        SCOPED(drop_memory)
        char *numbered = number == 1 ? alloc_text(path) : alloc_printf("%s #%u", path, number);
        bool added;
        file_id id = intern(&catalog->files, numbered, strlen(numbered), &added);
        if (!added)
            continue;
        idmap_put(&catalog->text_counts, hash_of_path, number);
        return id;
    }
}

const char *catalog_path_of_text(struct catalog *catalog, const char *path, const char *text)
{
    uint64_t hash_of_path = hash_bytes(0, path, strlen(path));
    uint64_t key = text ? hash_bytes(hash_of_path, text, strlen(text)) : hash_of_path;
    LOCKED(catalog);
    if (!text && !idmap_get(&catalog->text_counts, hash_of_path))
        return path;
    file_id id = idmap_get(&catalog->files_by_text, key);
    if (!id) {
        id = add_numbered_file(catalog, path, hash_of_path);
        idmap_put(&catalog->files_by_text, key, id);
    }
    if (!idmap_get(&catalog->stored_texts, id))
        put_text_of_code(catalog, id, text);
    return interned_at(&catalog->files, id).bytes;
}

void catalog_doubt_text(struct catalog *catalog, const char *path, const char *text, enum text_doubt doubt)
{
    LOCKED(catalog);
    file_id file = interned_id(&catalog->files, path, strlen(path));
    if (doubt <= idmap_get(&catalog->text_doubts, file) || (doubt == DOUBT_COMMENTS && !strchr(text, '#')))
        return;
    idmap_put(&catalog->text_doubts, file, doubt);
    put_text_of_code(catalog, file, text);
}

void catalog_forget_stored_texts(struct catalog *catalog)
{
    LOCKED(catalog);
    idmap_fini(&catalog->stored_texts);
}

static void put_function(struct catalog *catalog, function_id id, file_id file,
                         const struct function_description *function, const char *package)
{
    size_t length = strnlen(function->name, NAME_ROOM);
    SCOPED(drop_memory) char *name = alloc_copy(function->name, length);
    if (length == NAME_ROOM)
        cut_text_mark(name, length, NAME_ROOM);
    struct code_identity code = {.package = package,
                                 .module = function->module,
                                 .file = function->file ? function->file : "",
                                 .library = function->library ? function->library : "",
                                 .kind = function->kind,
                                 .origin = function->origin};
    enum frame_origin origin = user_code_origin(&catalog->options->user_code, &code);
    store_put(catalog->writer, STORE_FUNCTIONS, STORE_INTEGER(id), STORE_TEXT(name),
              STORE_TEXT(function->module), STORE_INTEGER(file), STORE_INTEGER(function->line),
              STORE_INTEGER(function->kind), STORE_INTEGER(origin), STORE_TEXT(package));
}

static char *find_package(const struct function_description *function)
{
    if (function->package)
        return alloc_text(function->package);
    return package_name_of_file(function->file ? function->file : "", function->kind, function->origin);
}

function_id catalog_function(struct catalog *catalog, const struct function_description *function)
{
    file_id file = catalog_file(catalog, function->file);
    SCOPED(drop_memory) char *package = find_package(function);
    SCOPED(drop_vec) buffer key = {0};
    buffer_printf(&key, "%u %d %d %d %s%c%s%c%s", file, function->line, function->kind, function->origin,
                  package, '\0', function->module, '\0', function->name);
    LOCKED(catalog);
    bool added;
    uint32_t id = intern(&catalog->functions, key.at, key.count, &added);
    if (added)
        put_function(catalog, id, file, function, package);
    return id;
}

static location_id add_location(struct catalog *catalog, module_id module, uint64_t address,
                                unsigned arithmetic)
{
    uint32_t id = ++catalog->locations;
    store_put(catalog->writer, STORE_LOCATIONS, STORE_INTEGER(id), STORE_INTEGER(module),
              STORE_INTEGER(address), STORE_INTEGER(arithmetic));
    return id;
}

location_id catalog_line(struct catalog *catalog, function_id function, file_id file, int line)
{
    LOCKED(catalog);
    uint64_t key = (uint64_t)function << 32 | (uint32_t)line;
    uint32_t id = idmap_get(&catalog->lines, key);
    if (!id) {
        id = add_location(catalog, 0, 0, 0);
        idmap_put(&catalog->lines, key, id);
        catalog_frame(catalog, id, 0, function, file, line);
    }
    return id;
}

location_id catalog_marker(struct catalog *catalog, const char *name)
{
    struct function_description marker = {
        .name = name, .module = "", .kind = FRAME_MARKER, .origin = ORIGIN_LIBRARY, .package = ""};
    return catalog_line(catalog, catalog_function(catalog, &marker), 0, 0);
}

location_id catalog_address(struct catalog *catalog, module_id module, uint64_t address, unsigned arithmetic)
{
    LOCKED(catalog);
    return add_location(catalog, module, address, arithmetic);
}

void catalog_frame(struct catalog *catalog, location_id location, size_t depth, function_id function,
                   file_id file, int line)
{
    store_put(catalog->writer, STORE_FRAMES, STORE_INTEGER(location), STORE_INTEGER(depth),
              STORE_INTEGER(function), STORE_INTEGER(file), STORE_INTEGER(line));
}

// Warnings are told apart by their message, or by their code if they can be replaced.
__attribute__((format(printf, 4, 0))) static void
put_warning(struct catalog *catalog, const char *code, bool replaces, const char *format, va_list arguments)
{
    char message[1024];
    vsnprintf(message, sizeof message, format, arguments);
    LOCKED(catalog);
    if (!replaces && catalog->warnings.entries.count >= MOST_WARNINGS) {
        code = "too_many_warnings";
        snprintf(message, sizeof message, "Any further warnings were not kept.");
    }
    bool added;
    const char *key = replaces ? code : message;
    uint32_t id = intern(&catalog->warnings, key, strlen(key), &added);
    if (added || replaces)
        store_put(catalog->writer, STORE_WARNINGS, STORE_INTEGER(id), STORE_TEXT(code), STORE_TEXT(message));
}

void catalog_warn(struct catalog *catalog, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_warning(catalog, code, false, format, arguments);
    va_end(arguments);
}

void catalog_replace_warning(struct catalog *catalog, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_warning(catalog, code, true, format, arguments);
    va_end(arguments);
}
