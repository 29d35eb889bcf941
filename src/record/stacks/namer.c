#include "record/stacks/namer.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "native/symbols/built_in_modules.h"
#include "native/symbols/debug_file.h"
#include "native/symbols/debug_info.h"
#include "native/symbols/demangle.h"
#include "native/symbols/paths.h"
#include "native/symbols/symbol_table.h"

// Reading the DWARF of the interpreter and of libc takes up to this long. A run that is over sooner
// has few samples there, and goes without.
#define BRIEF_RUN_NS (250 * MILLISECOND)
enum { LARGE_DEBUG_FILE = 1 << 20 };

struct request {
    const struct named_library *library;
    uint64_t address;
    location_id location;
};

typedef VEC(struct request) request_vec;

struct library_names {
    bool loaded;
    struct image *image, *debug_file;
    struct symbol_table symbols;
    struct debug_info *debug_info;
    struct built_in_modules built_in;
};

struct namer {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    request_vec requests;
    bool closing, awaited;
    atomic_size_t unnamed;
    atomic_bool skips_source_lines;

    // These belong to the naming thread.
    pthread_t thread;
    bool brief_run;
    struct catalog *catalog;
    const text_vec *search_dirs;
    VEC(struct library_names) libraries;
    // The function at the present address, and then those inlined into it.
    source_scope_vec scopes;
};

static void open_image(const struct named_library *library, struct library_names *names)
{
    if (names->image)
        return;
    names->image = image_reopen(library->image);
    if (names->image && library->origin == ORIGIN_INTERPRETER)
        built_in_modules_init(&names->built_in, names->image);
}

static void load_names(struct namer *namer, const struct named_library *library, struct library_names *names)
{
    names->loaded = true;
    open_image(library, names);
    if (!names->image)
        return;
    if (!image_section(names->image, ".debug_info"))
        names->debug_file = debug_file_find(names->image, library->path, namer->search_dirs);
    symbol_table_add(&names->symbols, names->image);
    if (names->debug_file)
        symbol_table_add(&names->symbols, names->debug_file);
    symbol_table_sort(&names->symbols);
    const struct image *with_dwarf = names->debug_file ? names->debug_file : names->image;
    bool not_worth_it =
        namer->brief_run && library->origin != ORIGIN_USER && with_dwarf->size > LARGE_DEBUG_FILE;
    if (!namer->skips_source_lines && !not_worth_it)
        names->debug_info = debug_info_open(with_dwarf);
}

static char *resolve(const struct source_scope *scope, const char *file)
{
    return file ? path_resolve(scope->folder, file) : NULL;
}

static void add_frame(struct namer *namer, const struct request *request, size_t depth, const char *name)
{
    const struct source_scope *scope = &namer->scopes.at[depth];
    SCOPED(drop_memory) char *declared_file = resolve(scope, scope->declared_file);
    SCOPED(drop_memory) char *file = resolve(scope, scope->file);
    enum frame_origin origin = request->library->origin;
    if (origin == ORIGIN_USER && declared_file && path_is_native_library(declared_file))
        origin = ORIGIN_LIBRARY; // a template or an inline function from a system header
    struct function_description function = {.name = name,
                                            .module = text_file_name(request->library->path),
                                            .file = declared_file,
                                            .line = scope->declared_line,
                                            .kind = FRAME_NATIVE,
                                            .origin = origin};
    catalog_frame(namer->catalog, request->location, depth, catalog_function(namer->catalog, &function),
                  catalog_file(namer->catalog, file), scope->line);
}

// For a C module that is linked into the interpreter. One name stands for all the parts of its function, so
// the frame gets no file that would tell them apart.
static void add_built_in_frame(struct namer *namer, const struct request *request,
                               const struct built_in_function *built_in, const char *name)
{
    struct function_description function = {
        .name = name, .module = built_in->module, .kind = FRAME_NATIVE, .origin = ORIGIN_LIBRARY};
    catalog_frame(namer->catalog, request->location, 0, catalog_function(namer->catalog, &function), 0, 0);
}

static void name_address(struct namer *namer, const struct request *request)
{
    const struct named_library *library = request->library;
    const char *file_name = text_file_name(library->path);
    if (!image_is_intact(library->image)) {
        catalog_warn(namer->catalog, "library_changed",
                     "%s was overwritten during the run, so some of its functions have no names.",
                     library->path);
        return;
    }
    struct library_names *names = vec_slot(&namer->libraries, library->id);
    if (!names->loaded)
        load_names(namer, library, names);

    namer->scopes.count = 0;
    if (names->debug_info && !namer->skips_source_lines)
        debug_info_scopes(names->debug_info, request->address, &namer->scopes);
    uint64_t start, end;
    bool is_in_function = image_function_bounds(library->image, request->address, &start, &end);
    const struct built_in_function *built_in =
        is_in_function ? built_in_modules_find(&names->built_in, start) : NULL;
    const struct symbol *symbol = symbol_table_find(&names->symbols, request->address, start);
    struct source_scope *outermost = vec_slot(&namer->scopes, 0);
    if (symbol)
        outermost->symbol = symbol->name;
    for (size_t depth = 0; depth < namer->scopes.count; depth++) {
        const char *mangled = namer->scopes.at[depth].symbol;
        SCOPED(drop_memory)
        char *name = mangled ? demangle(mangled, file_name) : alloc_printf("%s+0x%" PRIx64, file_name, start);
        if (built_in && depth == 0)
            add_built_in_frame(namer, request, built_in,
                               built_in->is_shared && mangled ? name : built_in->name);
        else
            add_frame(namer, request, depth, name);
    }
}

static struct timespec deadline_after(int64_t time_ns)
{
    return clock_timespec(clock_read_ns(CLOCK_REALTIME) + time_ns);
}

// Waits until the run ends or has lasted BRIEF_RUN_NS. Meanwhile it opens the libraries, which any run needs,
// so that a brief run does not have to wait for that at its end.
static void see_if_run_is_brief(struct namer *namer)
{
    struct timespec deadline = deadline_after(BRIEF_RUN_NS);
    pthread_mutex_lock(&namer->lock);
    for (size_t seen = 0; !namer->awaited;) {
        if (seen < namer->requests.count) {
            const struct named_library *library = namer->requests.at[seen++].library;
            pthread_mutex_unlock(&namer->lock);
            open_image(library, vec_slot(&namer->libraries, library->id));
            pthread_mutex_lock(&namer->lock);
        } else if (pthread_cond_timedwait(&namer->changed, &namer->lock, &deadline) != 0) {
            break;
        }
    }
    namer->brief_run = namer->awaited;
    pthread_mutex_unlock(&namer->lock);
}

static void *name_until_closed(void *context)
{
    struct namer *namer = context;
    see_if_run_is_brief(namer);
    for (bool last = false; !last;) {
        pthread_mutex_lock(&namer->lock);
        pthread_cond_broadcast(&namer->changed);
        while (!namer->requests.count && !namer->closing)
            pthread_cond_wait(&namer->changed, &namer->lock);
        SCOPED(drop_vec) request_vec requests = namer->requests;
        namer->requests = (request_vec){0};
        last = namer->closing;
        pthread_mutex_unlock(&namer->lock);
        vec_each (request, &requests) {
            name_address(namer, request);
            namer->unnamed--;
        }
    }
    return NULL;
}

struct namer *namer_new(struct catalog *catalog, const text_vec *search_dirs)
{
    SCOPED(drop_memory) struct namer *namer = NEW(struct namer);
    namer->catalog = catalog;
    namer->search_dirs = search_dirs;
    pthread_mutex_init(&namer->lock, NULL);
    pthread_cond_init(&namer->changed, NULL);
    return pthread_create(&namer->thread, NULL, name_until_closed, namer) == 0 ? MOVE(namer) : NULL;
}

void namer_add(struct namer *namer, const struct named_library *library, uint64_t address,
               location_id location)
{
    pthread_mutex_lock(&namer->lock);
    vec_push(&namer->requests, {library, address, location});
    namer->unnamed++;
    pthread_cond_broadcast(&namer->changed);
    pthread_mutex_unlock(&namer->lock);
}

size_t namer_wait(struct namer *namer, int64_t timeout_ns)
{
    struct timespec deadline = deadline_after(timeout_ns);
    pthread_mutex_lock(&namer->lock);
    namer->awaited = true;
    pthread_cond_broadcast(&namer->changed);
    while (namer->unnamed && pthread_cond_timedwait(&namer->changed, &namer->lock, &deadline) == 0) {
    }
    pthread_mutex_unlock(&namer->lock);
    return namer->unnamed;
}

void namer_skip_source_lines(struct namer *namer)
{
    namer->skips_source_lines = true;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    pthread_mutex_lock(&namer->lock);
    namer->closing = namer->awaited = true;
    pthread_cond_broadcast(&namer->changed);
    pthread_mutex_unlock(&namer->lock);
    pthread_join(namer->thread, NULL);
    vec_each (names, &namer->libraries) {
        debug_info_free(names->debug_info);
        built_in_modules_fini(&names->built_in);
        symbol_table_fini(&names->symbols);
        image_free(names->debug_file);
        image_free(names->image);
    }
    vec_fini(&namer->libraries);
    vec_fini(&namer->scopes);
    free(namer);
}
