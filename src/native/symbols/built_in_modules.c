#include "native/symbols/built_in_modules.h"

#include "common/base/alloc.h"
#include "common/base/buffer.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "native/symbols/call_graph.h"
#include "native/symbols/method_tables.h"

enum { MOST_NAMES = 2 };

// What is known of each function of the call graph.
struct role {
    // The table entry that lists this function, or the entries of the functions that jump to it. An entry has
    // a `name` ("dumps"), an `owner` ("_pickle" or "_pickle.Pickler"), and in `word` a pointer to the
    // function's address.
    const struct table_entry *entries[MOST_NAMES];
    bool runs_for_others; // it also runs for functions other than those in `entries`

    bool is_listed;            // in a module's table
    bool has_several_owners;   // more than one module or type lists it
    bool is_entered_otherwise; // it is exported, or data outside its module's tables points to it
    bool is_jumped_to;         // jumps alone lead to it from a listed function
    bool is_used_by_module, is_used_by_interpreter;
};

struct module_analysis {
    struct call_graph graph;
    struct data_words data;
    table_entry_vec entries;
    struct role *roles;
    id_vec pending; // functions whose edges are still to be followed
};

static void analysis_fini(struct module_analysis *analysis)
{
    call_graph_fini(&analysis->graph);
    data_words_fini(&analysis->data);
    vec_fini(&analysis->entries);
    free(analysis->roles);
    vec_fini(&analysis->pending);
}

static size_t module_length(const struct table_entry *entry)
{
    return strcspn(entry->owner, ".");
}

// These modules are in every interpreter, and count as part of it. Most are the language itself. The last
// four only pass calls on to libc, whose own frames show.
static bool is_part_of_interpreter(const struct table_entry *entry)
{
    static const char *const names[] = {
        "builtins", "sys",         "gc",           "imp",     "abc",    "ast",      "types",    "typing",
        "weakref",  "warnings",    "contextvars",  "Token",   "string", "symtable", "tokenize", "atexit",
        "jit",      "tracemalloc", "faulthandler", "marshal", "posix",  "time",     "thread",   "signal",
    };
    size_t underscores = strspn(entry->owner, "_"), length = module_length(entry) - underscores;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == length && strncmp(entry->owner + underscores, names[i], length) == 0)
            return true;
    return false;
}

// NULL unless a function starts at that address.
static struct role *role_at(const struct module_analysis *analysis, uint64_t address)
{
    const struct graph_function *function = call_graph_find(&analysis->graph, address);
    return function ? &analysis->roles[function - analysis->graph.functions.at] : NULL;
}

static void note_export(void *context, const char *name, const Elf64_Sym *symbol)
{
    (void)name;
    struct role *role = role_at(context, symbol->st_value);
    if (role)
        role->is_entered_otherwise = true;
}

static bool are_of_one_module(const struct table_entry *a, const struct table_entry *b)
{
    return module_length(a) == module_length(b) && strncmp(a->owner, b->owner, module_length(a)) == 0;
}

static void read_tables(struct module_analysis *analysis)
{
    const uint64_t *words = analysis->data.words.at;
    SCOPED(drop_memory) bool *is_in_table = alloc_zeroed(analysis->data.words.count + 1, sizeof(bool));
    vec_each (entry, &analysis->entries) {
        struct role *role = role_at(analysis, *entry->word);
        if (!role || is_part_of_interpreter(entry))
            continue;
        is_in_table[entry->word - words] = true;
        if (!role->is_listed)
            role->entries[0] = entry;
        role->is_listed = true;
        role->has_several_owners |= strcmp(role->entries[0]->owner, entry->owner) != 0;
        // The compiler makes one function of several that have the same code.
        role->is_entered_otherwise |= !are_of_one_module(role->entries[0], entry);
    }
    for (size_t i = 0; i < analysis->data.words.count; i++) {
        struct role *role = is_in_table[i] || !words[i] ? NULL : role_at(analysis, words[i]);
        if (role)
            role->is_entered_otherwise = true;
    }
    image_each_symbol(analysis->data.image, SHT_DYNSYM, note_export, analysis);
    for (size_t i = 0; i < analysis->graph.functions.count; i++)
        if (analysis->roles[i].is_entered_otherwise)
            analysis->roles[i] = (struct role){.is_entered_otherwise = true};
}

// Propagates roles along the call graph. It begins at the functions that `is_start` picks. `reach` returns
// whether it has changed the role of the edge's target, whose own edges are then followed.
static void spread(struct module_analysis *analysis, bool (*is_start)(const struct role *),
                   bool (*reach)(const struct role *from, struct role *to, bool is_call))
{
    for (uint32_t i = 0; i < analysis->graph.functions.count; i++)
        if (is_start(&analysis->roles[i]))
            vec_push(&analysis->pending, i);
    while (analysis->pending.count) {
        uint32_t from = analysis->pending.at[--analysis->pending.count];
        const struct graph_function *function = call_graph_with_edges(&analysis->graph, from);
        for (size_t i = function->first_edge; i < function->end_edge; i++) {
            struct call_edge edge = analysis->graph.edges.at[i];
            struct role *to = &analysis->roles[edge.target];
            if (!to->is_listed && !to->is_entered_otherwise &&
                reach(&analysis->roles[from], to, edge.is_call))
                vec_push(&analysis->pending, edge.target);
        }
    }
}

static bool is_listed(const struct role *role)
{
    return role->is_listed;
}

static bool is_outside_modules(const struct role *role)
{
    return !role->is_listed && !role->is_used_by_module;
}

static bool reach_by_jump(const struct role *from, struct role *to, bool is_call)
{
    (void)from;
    bool is_new = !is_call && !to->is_jumped_to;
    to->is_jumped_to |= is_new;
    return is_new;
}

static bool use_by_module(const struct role *from, struct role *to, bool is_call)
{
    (void)from;
    bool is_new = !to->is_used_by_module;
    to->is_used_by_module = true;
    to->runs_for_others |= is_call;
    return is_new;
}

static bool use_by_interpreter(const struct role *from, struct role *to, bool is_call)
{
    (void)from, (void)is_call;
    bool is_new = !to->is_used_by_interpreter;
    to->is_used_by_interpreter = true;
    return is_new;
}

// Returns whether that has changed the role.
static bool add_entry(struct role *role, const struct table_entry *entry)
{
    for (size_t i = 0; i < MOST_NAMES; i++) {
        if (role->entries[i] == entry)
            return false;
        if (!role->entries[i]) {
            role->entries[i] = entry;
            return true;
        }
    }
    bool is_new = !role->runs_for_others;
    role->runs_for_others = true;
    return is_new;
}

static bool pass_names_on(const struct role *from, struct role *to, bool is_call)
{
    if (is_call || to->is_used_by_interpreter)
        return false;
    bool is_new = from->runs_for_others && !to->runs_for_others;
    to->runs_for_others |= from->runs_for_others;
    for (size_t i = 0; i < MOST_NAMES && from->entries[i]; i++)
        is_new |= add_entry(to, from->entries[i]);
    return is_new;
}

static void add_function(struct built_in_modules *modules, const struct module_analysis *analysis,
                         uint64_t start, const struct role *role)
{
    const struct table_entry *first = role->entries[0];
    SCOPED(drop_memory) char *module = alloc_copy(first->owner, module_length(first));
    SCOPED(drop_vec) buffer name = {0};
    bool has_several_owners = role_at(analysis, *first->word)->has_several_owners;
    buffer_printf(&name, "%s.%s", has_several_owners ? module : first->owner, first->name);
    for (size_t i = 1; i < MOST_NAMES && role->entries[i]; i++)
        buffer_printf(&name, NAME_ALTERNATIVE "%s", role->entries[i]->name);
    if (role->runs_for_others)
        buffer_add_text(&name, NAME_ALTERNATIVE "others");
    vec_push(&modules->functions,
             {intern_text(&modules->texts, module), intern_text(&modules->texts, name.at),
              .is_shared = role->entries[1] || role->runs_for_others});
    idmap_put(&modules->by_start, start, (uint32_t)modules->functions.count);
}

static void free_analysis(struct built_in_modules *modules)
{
    if (modules->unfinished)
        analysis_fini(modules->unfinished);
    free(modules->unfinished);
    modules->unfinished = NULL;
}

void built_in_modules_init(struct built_in_modules *modules, const struct image *interpreter)
{
    struct module_analysis *analysis = NEW(struct module_analysis);
    *modules = (struct built_in_modules){.unfinished = analysis};
    data_words_init(&analysis->data, interpreter);
    method_tables_find(&analysis->data, &analysis->entries);
    call_graph_init(&analysis->graph, interpreter);
    analysis->roles = alloc_zeroed(analysis->graph.functions.count + 1, sizeof *analysis->roles);

    read_tables(analysis);
    spread(analysis, is_listed, reach_by_jump);
    for (size_t i = 0; i < analysis->graph.functions.count; i++)
        if (analysis->roles[i].is_listed)
            add_function(modules, analysis, analysis->graph.functions.at[i].start, &analysis->roles[i]);
}

// Adds the functions that only the modules jump to.
static void finish_analysis(struct built_in_modules *modules)
{
    struct module_analysis *analysis = modules->unfinished;
    spread(analysis, is_listed, use_by_module);
    spread(analysis, is_outside_modules, use_by_interpreter);
    spread(analysis, is_listed, pass_names_on);
    for (size_t i = 0; i < analysis->graph.functions.count; i++)
        if (analysis->roles[i].entries[0] && !analysis->roles[i].is_listed)
            add_function(modules, analysis, analysis->graph.functions.at[i].start, &analysis->roles[i]);
    free_analysis(modules);
}

const struct built_in_function *built_in_modules_find(struct built_in_modules *modules, uint64_t start)
{
    const struct role *role = modules->unfinished ? role_at(modules->unfinished, start) : NULL;
    if (role && role->is_jumped_to)
        finish_analysis(modules);
    uint32_t id = idmap_get(&modules->by_start, start);
    return id ? &modules->functions.at[id - 1] : NULL;
}

void built_in_modules_fini(struct built_in_modules *modules)
{
    free_analysis(modules);
    idmap_fini(&modules->by_start);
    vec_fini(&modules->functions);
    interner_fini(&modules->texts);
}
