#include "record/stacks/namer.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "native/symbols/debug_downloads.h"
#include "native/symbols/demangle.h"
#include "native/symbols/paths.h"
#include "record/stacks/library_names.h"
#include "store/file/packages.h"
#include "store/read/nameless_code.h"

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

typedef VEC(struct debug_download) download_vec;

struct known_library {
    struct library_names names;
    bool awaits_download;
    request_vec provisional; // the addresses that are named again if the download succeeds
};

struct namer {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    request_vec requests;
    download_vec arrivals;
    size_t
        downloading; // how many downloads the naming thread has asked for, and not yet taken from `arrivals`
    bool closing, awaited;
    atomic_size_t unnamed;
    struct debug_downloads *downloads; // NULL without a debuginfod server
    atomic_bool skips_source_lines;

    // These belong to the naming thread.
    pthread_t thread;
    bool brief_run;
    struct catalog *catalog;
    const text_vec *search_dirs;
    VEC(struct known_library) libraries; // by id
    int failed_downloads, cancelled_downloads;
    // The function at the present address, and then those inlined into it.
    source_scope_vec scopes;
    struct build_files build_files;
};

static void read_dwarf_if_worth_it(struct namer *namer, const struct named_library *library,
                                   struct library_names *names)
{
    const struct image *with_dwarf = library_names_dwarf_file(names);
    if (!with_dwarf || namer->skips_source_lines)
        return;
    if (!namer->brief_run || library->origin == ORIGIN_USER || with_dwarf->size <= LARGE_DEBUG_FILE)
        library_names_read_dwarf(names, library, namer->catalog);
}

static void load_library(struct namer *namer, const struct named_library *library,
                         struct known_library *known)
{
    library_names_load(&known->names, library, namer->search_dirs, namer->catalog);
    read_dwarf_if_worth_it(namer, library, &known->names);
    bool lacks_dwarf = known->names.image && !library_names_dwarf_file(&known->names);
    bool may_be_on_server = *library->image->build_id && library->origin != ORIGIN_AGENT;
    if (namer->downloads && lacks_dwarf && may_be_on_server) {
        known->awaits_download = true;
        pthread_mutex_lock(&namer->lock);
        namer->downloading++;
        pthread_mutex_unlock(&namer->lock);
        debug_downloads_add(namer->downloads, library->image->build_id, library->id);
    }
}

static char *resolve(const struct source_scope *scope, const char *file)
{
    return file ? path_resolve(scope->folder, file) : NULL;
}

// Gives the frame its Python names and lines, if it is of compiled Python.
static enum compiled_role translate(struct namer *namer, const struct named_library *library,
                                    const char *symbol, struct compiled_frame *frame)
{
    struct build_files *files = &namer->build_files;
    build_files_trim(files);
    files->built = library->image->status.st_mtime;
    if (library->nuitka.is_nuitka)
        return nuitka_translate(files, &library->nuitka, frame);
    enum compiled_role role = symbol ? cython_translate(files, symbol, frame) : COMPILED_NOT_PYTHON;
    return symbol && role == COMPILED_NOT_PYTHON ? mypyc_translate(files, symbol, frame) : role;
}

static enum frame_origin origin_of(const struct named_library *library, enum compiled_role role,
                                   const struct compiled_frame *frame)
{
    // Nuitka's own code does the interpreter's job, and may have the interpreter linked in.
    if (library->nuitka.is_nuitka && role == COMPILED_SUPPORT)
        return ORIGIN_INTERPRETER;
    if (library->nuitka.is_nuitka)
        return frame->file && library->origin != ORIGIN_LIBRARY ? ORIGIN_USER : ORIGIN_LIBRARY;
    // The second is a template or an inline function from a system header.
    bool is_borrowed =
        role == COMPILED_SUPPORT || (frame->declared_file && path_is_native_library(frame->declared_file));
    return library->origin == ORIGIN_USER && is_borrowed ? ORIGIN_LIBRARY : library->origin;
}

static void add_frame(struct namer *namer, const struct request *request, size_t depth, const char *name)
{
    const struct named_library *library = request->library;
    const struct source_scope *scope = &namer->scopes.at[depth];
    SCOPED(compiled_frame_fini)
    struct compiled_frame frame = {.name = alloc_text(name),
                                   .declared_file = resolve(scope, scope->declared_file),
                                   .file = resolve(scope, scope->file),
                                   .declared_line = scope->declared_line,
                                   .line = scope->line};
    enum compiled_role role = translate(namer, library, scope->symbol, &frame);
    bool replaces_python_frame = library->nuitka.is_nuitka && role == COMPILED_FUNCTION;
    struct function_description function = {.name = frame.name,
                                            .module = frame.module ? frame.module : library->module,
                                            .file = frame.declared_file,
                                            .line = frame.declared_line,
                                            .kind = replaces_python_frame ? FRAME_PYTHON : FRAME_NATIVE,
                                            .origin = origin_of(library, role, &frame),
                                            .package =
                                                replaces_python_frame && frame.file ? NULL : library->package,
                                            .library = library->path};
    catalog_frame(namer->catalog, request->location, depth, catalog_function(namer->catalog, &function),
                  catalog_file(namer->catalog, frame.file), frame.line);
}

// For a C module that is linked into the interpreter. One name stands for all the parts of its function, so
// the frame gets no file that would tell them apart.
static void add_built_in_frame(struct namer *namer, const struct request *request,
                               const struct built_in_function *built_in, const char *name)
{
    struct function_description function = {.name = name,
                                            .module = built_in->module,
                                            .kind = FRAME_NATIVE,
                                            .origin = ORIGIN_LIBRARY,
                                            .package = PACKAGE_STANDARD_LIBRARY};
    catalog_frame(namer->catalog, request->location, 0, catalog_function(namer->catalog, &function), 0, 0);
}

// For the function that starts at `start`, which has no symbol. The caller frees the name.
static char *name_without_symbol(struct library_names *names, uint64_t start)
{
    const char *python_name = library_names_entry_point(names, start);
    return python_name ? alloc_text(python_name) : alloc_printf(NAMELESS_CODE_FORMAT, start);
}

static void name_address(struct namer *namer, const struct request *request)
{
    const struct named_library *library = request->library;
    const char *file_name = text_file_name(library->path);
    struct library_names *names = &namer->libraries.at[library->id].names;
    namer->scopes.count = 0;
    if (names->debug_info && !namer->skips_source_lines)
        library_names_scopes(names, library, namer->catalog, request->address, &namer->scopes);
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
        char *name = mangled ? demangle(mangled, file_name) : name_without_symbol(names, start);
        if (built_in && depth == 0)
            add_built_in_frame(namer, request, built_in,
                               built_in->is_shared && mangled ? name : built_in->name);
        else
            add_frame(namer, request, depth, name);
    }
}

static bool check_intact(struct namer *namer, const struct named_library *library)
{
    if (image_is_intact(library->image))
        return true;
    catalog_warn(namer->catalog, "library_changed",
                 "%s was overwritten during the run, so some of its functions have no names.", library->path);
    return false;
}

// An address is named at once even while its debug file is on its way, because a result can be read during
// the recording, and the download may fail.
static void take_request(struct namer *namer, const struct request *request)
{
    if (!check_intact(namer, request->library))
        return;
    struct known_library *known = vec_slot(&namer->libraries, request->library->id);
    if (!known->names.loaded)
        load_library(namer, request->library, known);
    if (known->awaits_download)
        vec_push(&known->provisional, *request);
    name_address(namer, request);
}

// Runs on the thread of the download.
static void receive_download(void *context, const struct debug_download *download)
{
    struct namer *namer = context;
    pthread_mutex_lock(&namer->lock);
    vec_push(&namer->arrivals, *download);
    pthread_cond_broadcast(&namer->changed);
    pthread_mutex_unlock(&namer->lock);
}

// A server that is down fails for every library, so each kind of trouble has one warning, with a count.
static void warn_of_download(struct namer *namer, const struct named_library *library,
                             const struct debug_download *download)
{
    const char *file_name = text_file_name(library->path);
    if (download->was_cancelled) {
        namer->cancelled_downloads++;
        catalog_replace_warning(
            namer->catalog, "debuginfod_unfinished",
            "plait stopped waiting for %d debug file%s from debuginfod, such as that of "
            "%s, so some names and source lines may be missing. `debuginfod-find debuginfo "
            "FILE` fetches one in advance, and without DEBUGINFOD_URLS plait does not wait.",
            namer->cancelled_downloads, text_plural(namer->cancelled_downloads), file_name);
    } else if (*download->failure.message) {
        namer->failed_downloads++;
        catalog_replace_warning(
            namer->catalog, "debuginfod_failed",
            "debuginfod failed for %d debug file%s, so some names and source lines may be "
            "missing. For %s: %s. DEBUGINFOD_URLS says which servers plait asks.",
            namer->failed_downloads, text_plural(namer->failed_downloads), file_name,
            download->failure.message);
    }
}

static void take_download(struct namer *namer, const struct debug_download *download)
{
    struct known_library *known = &namer->libraries.at[download->id];
    const struct named_library *library = known->provisional.at[0].library;
    // From here on namer_wait reports addresses, not a download.
    pthread_mutex_lock(&namer->lock);
    namer->unnamed += known->provisional.count;
    namer->downloading--;
    pthread_mutex_unlock(&namer->lock);
    warn_of_download(namer, library, download);
    if (download->file) {
        library_names_add_download(&known->names, download->file, download->supplement);
        read_dwarf_if_worth_it(namer, library, &known->names);
    }
    vec_each (request, &known->provisional) {
        if (download->file && check_intact(namer, library))
            name_address(namer, request);
        namer->unnamed--;
    }
    vec_fini(&known->provisional);
    known->awaits_download = false;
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
            library_names_open(&vec_slot(&namer->libraries, library->id)->names, library);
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
        while (!namer->requests.count && !namer->arrivals.count && !namer->closing)
            pthread_cond_wait(&namer->changed, &namer->lock);
        SCOPED(drop_vec) request_vec requests = namer->requests;
        namer->requests = (request_vec){0};
        SCOPED(drop_vec) download_vec arrivals = namer->arrivals;
        namer->arrivals = (download_vec){0};
        last =
            namer->closing && !requests.count; // a request can start a download, which is cancelled at once
        pthread_mutex_unlock(&namer->lock);
        vec_each (download, &arrivals)
            take_download(namer, download);
        vec_each (request, &requests) {
            take_request(namer, request);
            namer->unnamed--;
        }
    }
    return NULL;
}

struct namer *namer_new(struct catalog *catalog, const text_vec *search_dirs)
{
    SCOPED(drop_memory) struct namer *namer = NEW(struct namer);
    namer->catalog = catalog;
    namer->build_files.places = catalog_source_places(catalog);
    namer->search_dirs = search_dirs;
    pthread_mutex_init(&namer->lock, NULL);
    pthread_cond_init(&namer->changed, NULL);
    namer->downloads = debug_downloads_new(receive_download, namer);
    if (pthread_create(&namer->thread, NULL, name_until_closed, namer) == 0)
        return MOVE(namer);
    debug_downloads_free(namer->downloads);
    return NULL;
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

struct namer_backlog namer_wait(struct namer *namer, int64_t timeout_ns)
{
    struct timespec deadline = deadline_after(timeout_ns);
    pthread_mutex_lock(&namer->lock);
    namer->awaited = true;
    pthread_cond_broadcast(&namer->changed);
    while ((namer->unnamed || namer->downloading) &&
           pthread_cond_timedwait(&namer->changed, &namer->lock, &deadline) == 0) {
    }
    struct namer_backlog backlog = {namer->unnamed, namer->downloading};
    pthread_mutex_unlock(&namer->lock);
    return backlog;
}

void namer_cancel_downloads(struct namer *namer)
{
    if (namer->downloads)
        debug_downloads_cancel(namer->downloads);
}

void namer_skip_source_lines(struct namer *namer)
{
    namer->skips_source_lines = true;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    namer_cancel_downloads(namer);
    pthread_mutex_lock(&namer->lock);
    namer->closing = namer->awaited = true;
    pthread_cond_broadcast(&namer->changed);
    pthread_mutex_unlock(&namer->lock);
    pthread_join(namer->thread, NULL);
    debug_downloads_free(namer->downloads);
    vec_each (known, &namer->libraries)
        library_names_fini(&known->names);
    vec_fini(&namer->libraries);
    vec_fini(&namer->scopes);
    build_files_fini(&namer->build_files);
    free(namer);
}
