#include "record/stacks/library.h"

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "native/symbols/collector_search.h"
#include "native/symbols/paths.h"
#include "native/symbols/shutdown_search.h"
#include "native/unwind/cfi.h"
#include "record/origins/package_names.h"
#include "record/stacks/greenlet_stack.h"

static size_t read_code(const struct code_reader *reader, uint64_t address, void *out, size_t size)
{
    size_t available;
    const unsigned char *bytes =
        image_bytes_at(((const struct library *)reader)->named.image, address, &available);
    if (bytes)
        memcpy(out, bytes, MIN(size, available));
    return MIN(size, available);
}

struct python_search {
    struct cpython_symbols *symbols;
    struct code_range eval_loop;
    bool has_jit;
};

static void note_python_symbol(void *context, const char *name, const Elf64_Sym *symbol)
{
    struct python_search *search = context;
    if (strncmp(name + (*name == '_'), "Py", 2) != 0)
        return;
    for (int i = 0; i < CPYTHON_SYMBOL_COUNT; i++)
        if (strcmp(name, cpython_symbol_names[i]) == 0)
            search->symbols->address[i] = symbol->st_value;
    search->has_jit |= strcmp(name, "_Py_GetExecutor") == 0;
    // PyEval_EvalFrameEx is the eval loop up to 3.5. Later it only calls _PyEval_EvalFrameDefault.
    if (strcmp(name, "_PyEval_EvalFrameDefault") == 0 ||
        (!search->eval_loop.start && strcmp(name, "PyEval_EvalFrameEx") == 0))
        search->eval_loop = (struct code_range){symbol->st_value, symbol->st_value + symbol->st_size};
}

// Whether the symbol has that name, perhaps with a suffix such as ".part.0", which the compiler gives to its
// copies.
static bool has_name(const char *symbol, const char *name)
{
    return text_starts_with(symbol, name) && (!symbol[strlen(name)] || symbol[strlen(name)] == '.');
}

static void note_private_symbol(void *context, const char *name, const Elf64_Sym *symbol)
{
    static const char *const names[] = {"collect", "gc_collect_main", "gc_collect_region", "_PyGC_Collect"};
    struct library *library = context;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (has_name(name, names[i]))
            vec_push(&library->collector, {symbol->st_value, symbol->st_value + symbol->st_size});
    if (has_name(name, "stencil_groups")) {
        library->jit_tables.stencils = symbol->st_value;
        library->jit_tables.stencils_size = symbol->st_size;
    } else if (has_name(name, "_PyOpcode_uop_name")) {
        library->jit_tables.names = symbol->st_value;
        library->jit_tables.names_size = symbol->st_size;
    }
}

// Recognises a stripped executable with Python inside by one of its messages. Libraries are not searched:
// without a single symbol Python could load no extension, so none is built that way.
static bool has_nameless_interpreter(const struct image *image)
{
    // The message is in two strings, so that plait's own executable does not hold it.
    static const char start[] = "PYTHONHASHSEED must be \"random\" or an integer";
    static const char rest[] = " in range [0; 4294967295]";
    enum { MOST_SEARCHED = 16 << 20 };
    Elf_Scn *section = image_section(image, ".interp") ? image_section(image, ".rodata") : NULL;
    Elf_Data *constants = section ? elf_getdata(section, NULL) : NULL;
    if (!constants || !constants->d_buf)
        return false;
    const char *end = (const char *)constants->d_buf + MIN(constants->d_size, MOST_SEARCHED);
    for (const char *next = constants->d_buf;;) {
        const char *found = memmem(next, (size_t)(end - next), start, strlen(start));
        if (!found)
            return false;
        next = found + strlen(start);
        if ((size_t)(end - next) >= strlen(rest) && memcmp(next, rest, strlen(rest)) == 0)
            return true;
    }
}

static bool is_interpreter(struct library *library)
{
    const struct image *image = library->named.image;
    struct python_search search = {.symbols = &library->python};
    image_each_symbol(image, SHT_DYNSYM, note_python_symbol, &search);
    // A program may link Python in without exporting it. In a library that would be of no use, and
    // a large one's full symbol table takes long to read.
    if (!search.eval_loop.start && image_section(image, ".interp"))
        image_each_symbol(image, SHT_SYMTAB, note_python_symbol, &search);
    if (!search.eval_loop.start)
        return false;
    vec_push(&library->eval_loop, search.eval_loop);
    library->has_jit = search.has_jit;
    image_each_symbol(image, SHT_SYMTAB, note_private_symbol, library);
    if (!library->collector.count)
        collector_search(image, &library->collector);
    shutdown_search(image, &library->shutdown);
    // From 3.11 the interpreter marks its frames on the stack, so the address of the eval loop's `.cold` part
    // is not needed.
    struct code_range hot = library->eval_loop.at[0], cold;
    uint64_t address = library->python.address[CPYTHON_VERSION]
                           ? 0
                           : unwind_find_cold_part(&library->reader, hot.start, hot.end);
    if (address && image_function_bounds(image, address, &cold.start, &cold.end))
        vec_push(&library->eval_loop, cold);
    return true;
}

static struct library *add_library(struct recording *recording, const char *path, struct image *image)
{
    struct library *library = NEW(struct library);
    vec_push(&recording->libraries, library);
    library->reader.read = read_code;
    pool_runtime_init(&library->pool, path, image);
    library->named = (struct named_library){.id = (uint32_t)recording->libraries.count,
                                            .path = alloc_text(path),
                                            .image = image,
                                            .origin = ORIGIN_USER};
    library->cfi = dwarf_getcfi_elf(image->elf);
    library->greenlet_entry = greenlet_stack_find_entry(path, image);
    if (image->status.st_ino == recording->agent_file.st_ino &&
        image->status.st_dev == recording->agent_file.st_dev)
        library->named.origin = ORIGIN_AGENT;
    else if (is_interpreter(library))
        library->named.origin = ORIGIN_INTERPRETER;
    else if (library->pool.kind || (path_is_native_library(path) && !library_is_editable(path)))
        library->named.origin = ORIGIN_LIBRARY;
    library->named.nuitka = nuitka_inspect(path, image);
    library->named.module = module_name_of_library(path, image);
    library->named.package = package_name_of_file(path, FRAME_NATIVE, library->named.origin);
    if (library->named.origin != ORIGIN_INTERPRETER && has_nameless_interpreter(image))
        catalog_warn(recording->catalog, "python_unsupported",
                     "%s has Python inside, but no symbols that lead to it, so its stacks have native frames "
                     "only. Link it with -rdynamic, or do not strip it.",
                     path);
    store_put(recording->writer, STORE_MODULES, STORE_INTEGER(library->named.id), STORE_TEXT(path),
              STORE_TEXT(image->build_id));
    return library;
}

// An overlay file system may add high bits of its own, and shows another device than the mapping.
static bool has_inode(const struct image *image, uint64_t inode)
{
    return (uint32_t)image->status.st_ino == (uint32_t)inode;
}

struct image *library_open_image(uint64_t inode, const char *const *paths, size_t path_count)
{
    for (size_t i = 0; i < path_count; i++) {
        SCOPED(drop_image) struct image *image = inode ? image_open(paths[i]) : image_open_vdso();
        if (image && has_inode(image, inode))
            return MOVE(image);
    }
    return NULL;
}

struct library *library_find(struct recording *recording, const char *path, uint64_t inode,
                             const char *const *paths, size_t path_count)
{
    // We keep each file open, so no other can have taken its inode.
    vec_each (known, &recording->libraries) {
        const struct named_library *named = &(*known)->named;
        if (has_inode(named->image, inode) && strcmp(named->path, path) == 0 && image_is_intact(named->image))
            return *known;
    }
    struct image *image = library_open_image(inode, paths, path_count);
    return image ? add_library(recording, path, image) : NULL;
}

void library_free(struct library *library)
{
    site_table_fini(&library->sites);
    vec_fini(&library->eval_loop);
    vec_fini(&library->collector);
    vec_fini(&library->shutdown);
    idmap_fini(&library->shutdown_locations);
    vec_fini(&library->pool.functions);
    dwarf_cfi_end(library->cfi);
    image_free(library->named.image);
    free(library->named.path);
    free(library->named.module);
    free(library->named.package);
    free(library->named.nuitka.main_source);
    free(library);
}

const struct unwind_rule *site_keep_rule(struct recording *recording, struct unwind_rule *rule)
{
    memset((char *)rule + unwind_rule_size(rule), 0, sizeof *rule - unwind_rule_size(rule));
    return interned_at(&recording->rules, intern(&recording->rules, rule, sizeof *rule, NULL)).bytes;
}

struct site *site_table_find(struct site_table *table, const struct code_reader *reader, uint64_t address,
                             bool interrupted, bool *added)
{
    uint64_t key = address << 1 | interrupted;
    uint32_t id = idmap_get(&table->by_address, key);
    *added = id == 0;
    if (id)
        return table->sites.at[id - 1];
    struct site *site = NEW(struct site);
    vec_push(&table->sites, site);
    idmap_put(&table->by_address, key, (uint32_t)table->sites.count);
    // A call may be among the first bytes of its mapping, with nothing readable before it.
    uint8_t code[ARCH_LONGEST_CALL] = {0};
    size_t size = interrupted ? 0 : sizeof code;
    while (size && reader->read(reader, address - size, code + sizeof code - size, size) != size)
        size--;
    site->follows_call = arch_ends_in_call(code);
    return site;
}

void site_table_fini(struct site_table *table)
{
    vec_each (site, &table->sites)
        free(*site);
    vec_fini(&table->sites);
    idmap_fini(&table->by_address);
}

static bool is_within(const code_range_vec *ranges, uint64_t address)
{
    vec_each (range, ranges)
        if (address >= range->start && address < range->end)
            return true;
    return false;
}

struct site *library_site(struct recording *recording, struct library *library, uint64_t address,
                          bool interrupted)
{
    bool added;
    struct site *site = site_table_find(&library->sites, &library->reader, address, interrupted, &added);
    if (added) {
        // A call may be the last instruction of its function: the frame is that of the byte before.
        uint64_t within = address - !interrupted;
        struct unwind_rule rule;
        if (unwind_rule_from_cfi(library->cfi, within, &rule)) {
            rule.outermost |= within >= library->greenlet_entry.start && within < library->greenlet_entry.end;
            site->from_cfi = site_keep_rule(recording, &rule);
        }
        site->in_eval_loop = is_within(&library->eval_loop, within);
        site->activity = pool_runtime_activity(&library->pool, library->named.image, within);
        site->in_collector = is_within(&library->collector, within);
    }
    return site;
}

void library_note_location(struct library *library, uint64_t address, location_id location)
{
    if (is_within(&library->shutdown, address))
        idmap_put(&library->shutdown_locations, location, 1);
}

void site_decode(struct recording *recording, struct site *site, const struct code_reader *reader,
                 uint64_t address)
{
    struct unwind_rule rule;
    if (!site->decoded && unwind_rule_from_code(reader, address, &rule))
        site->from_code = site_keep_rule(recording, &rule);
    site->decoded = true;
}
