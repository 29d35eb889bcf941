#include "native/symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "common/base/alloc.h"
#include "common/base/idmap.h"
#include "common/base/numbers.h"
#include "native/symbols/split_dwarf.h"

enum { DEEPEST_NESTING = 64 };

// The addresses of a unit, a function or an inlined call.
struct span {
    uint64_t start, end;
    Dwarf_Die die;
};

typedef VEC(struct span) span_vec;

struct debug_info {
    const struct image *image;
    Dwarf *dwarf, *supplement;
    struct error problem;
    span_vec units; // clang and rustc write no .debug_aranges, which libdw's own look-up needs
    // The spans directly inside each DIE (DWARF's word for an entry) that has been searched, by its address.
    struct idmap indexed;
    VEC(span_vec) indexes;
};

static void add_spans(span_vec *spans, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = dwarf_ranges(die, 0, &base, &start, &end); next > 0;
         next = dwarf_ranges(die, next, &base, &start, &end))
        if (start > 1 && start < end) // a linker leaves what it has dropped at 0 or 1
            vec_push(spans, {start, end, *die});
}

static int compare_spans(const void *left, const void *right)
{
    return COMPARE(((const struct span *)left)->start, ((const struct span *)right)->start);
}

static struct span *find_span(const span_vec *spans, uint64_t address)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (spans->at[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < spans->at[low - 1].end ? &spans->at[low - 1] : NULL;
}

bool debug_info_is_in(const struct image *image)
{
    return image_section(image, ".debug_info") || image_section(image, ".zdebug_info");
}

struct debug_info *debug_info_open(const struct image *image)
{
    Dwarf *dwarf = debug_info_is_in(image) ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        return NULL;
    struct debug_info *info = NEW(struct debug_info);
    info->image = image;
    info->dwarf = dwarf;
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        add_spans(&info->units, &die);
    vec_sort(&info->units, compare_spans);
    return info;
}

void debug_info_set_supplement(struct debug_info *info, const struct image *supplement)
{
    info->supplement = dwarf_begin_elf(supplement->elf, DWARF_C_READ, NULL);
    if (info->supplement)
        dwarf_setalt(info->dwarf, info->supplement);
}

const struct error *debug_info_problem(const struct debug_info *info)
{
    return *info->problem.message ? &info->problem : NULL;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    vec_each (index, &info->indexes)
        vec_fini(index);
    vec_fini(&info->indexes);
    idmap_fini(&info->indexed);
    vec_fini(&info->units);
    dwarf_end(info->dwarf);
    dwarf_end(info->supplement);
    free(info);
}

// Functions nest in namespaces, classes and each other; inlined calls only in blocks.
static void collect(span_vec *spans, Dwarf_Die *parent, int wanted_tag, int depth)
{
    Dwarf_Die die;
    for (int status = dwarf_child(parent, &die); status == 0 && depth < DEEPEST_NESTING;
         status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == wanted_tag)
            add_spans(spans, &die);
        bool may_hold_functions = tag == DW_TAG_subprogram || tag == DW_TAG_namespace ||
                                  tag == DW_TAG_module || tag == DW_TAG_structure_type ||
                                  tag == DW_TAG_class_type;
        if (tag == DW_TAG_lexical_block || (may_hold_functions && wanted_tag == DW_TAG_subprogram))
            collect(spans, &die, wanted_tag, depth + 1);
    }
}

// A unit of split DWARF has its functions in another file.
static void collect_functions(struct debug_info *info, span_vec *spans, Dwarf_Die *unit)
{
    Dwarf_Die with_functions;
    struct error err;
    if (!split_dwarf_find_unit(info->image, unit, &with_functions, &err) && !debug_info_problem(info))
        info->problem = err;
    collect(spans, &with_functions, DW_TAG_subprogram, 0);
}

static struct span *find_inside(struct debug_info *info, Dwarf_Die *parent, int tag, uint64_t address)
{
    uint32_t id = idmap_get(&info->indexed, (uint64_t)parent->addr);
    if (!id) {
        span_vec spans = {0};
        if (tag == DW_TAG_subprogram)
            collect_functions(info, &spans, parent);
        else
            collect(&spans, parent, tag, 0);
        vec_sort(&spans, compare_spans);
        vec_push(&info->indexes, spans);
        id = (uint32_t)info->indexes.count;
        idmap_put(&info->indexed, (uint64_t)parent->addr, id);
    }
    return find_span(&info->indexes.at[id - 1], address);
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static int number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? (int)number : 0;
}

// The number counts in the file table of the unit that has the attribute, which after link-time
// optimisation is not the unit that has the code.
static const char *file_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    size_t count;
    bool found = dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) == 0 &&
                 dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) &&
                 dwarf_getsrcfiles(&unit, &files, &count) == 0 && index < count;
    return found ? dwarf_filesrc(files, index, NULL, NULL) : NULL;
}

static struct source_scope scope_of(Dwarf_Die *function, const char *folder)
{
    const char *symbol = text_attribute(function, DW_AT_linkage_name);
    bool is_mangled = symbol && symbol[0] == '_' && symbol[1] != '_';
    return (struct source_scope){
        .symbol = is_mangled ? symbol : text_attribute(function, DW_AT_name),
        .declared_file = file_attribute(function, DW_AT_decl_file),
        .declared_line = number_attribute(function, DW_AT_decl_line),
        .folder = folder,
    };
}

void debug_info_scopes(struct debug_info *info, uint64_t address, source_scope_vec *out)
{
    out->count = 0;
    struct span *unit = find_span(&info->units, address);
    if (!unit)
        return;
    const char *folder = text_attribute(&unit->die, DW_AT_comp_dir);
    struct span *span = find_inside(info, &unit->die, DW_TAG_subprogram, address);
    vec_push(out, span ? scope_of(&span->die, folder) : (struct source_scope){.folder = folder});
    while (span && out->count < DEEPEST_NESTING) {
        span = find_inside(info, &span->die, DW_TAG_inlined_subroutine, address);
        if (!span)
            break;
        out->at[out->count - 1].file = file_attribute(&span->die, DW_AT_call_file);
        out->at[out->count - 1].line = number_attribute(&span->die, DW_AT_call_line);
        vec_push(out, scope_of(&span->die, folder));
    }
    Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
    if (line) {
        out->at[out->count - 1].file = dwarf_linesrc(line, NULL, NULL);
        dwarf_lineno(line, &out->at[out->count - 1].line);
    }
}
