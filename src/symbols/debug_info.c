#include "symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/alloc.h"
#include "base/numbers.h"

enum { DEEPEST_NESTING = 64 };

struct span {
    uint64_t start, end;
    Dwarf_Die die;
    size_t unit; // in the index of units: which one
};

typedef VEC(struct span) span_vec;

struct unit {
    bool indexed;
    span_vec functions;
};

struct debug_info {
    Dwarf *dwarf;
    span_vec unit_spans; // clang and rustc write no .debug_aranges, which libdw's own look-up needs
    VEC(struct unit) units;
};

static void add_spans(span_vec *spans, Dwarf_Die *die, size_t unit)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start > 1 && start < end) // a linker leaves what it has dropped at 0 or 1
            vec_push(spans, {start, end, *die, unit});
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

struct debug_info *debug_info_open(const struct image *image)
{
    Dwarf *dwarf =
        image_section(image, ".debug_info") ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        return NULL;
    struct debug_info *info = NEW(struct debug_info);
    info->dwarf = dwarf;
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        add_spans(&info->unit_spans, &die, info->units.count);
        vec_push(&info->units, {0});
    }
    vec_sort(&info->unit_spans, compare_spans);
    return info;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    vec_each (unit, &info->units)
        vec_fini(&unit->functions);
    vec_fini(&info->units);
    vec_fini(&info->unit_spans);
    dwarf_end(info->dwarf);
    free(info);
}

static void index_functions(span_vec *functions, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    for (int status = dwarf_child(parent, &die); status == 0 && depth < DEEPEST_NESTING;
         status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_spans(functions, &die, 0);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
            tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_lexical_block)
            index_functions(functions, &die, depth + 1);
    }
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
    return (struct source_scope){
        .symbol =
            symbol && symbol[0] == '_' && symbol[1] != '_' ? symbol : text_attribute(function, DW_AT_name),
        .declared_file = file_attribute(function, DW_AT_decl_file),
        .declared_line = number_attribute(function, DW_AT_decl_line),
        .folder = folder,
    };
}

// Finds the inlined call that holds `address`, through any blocks in between.
static bool find_inlined(Dwarf_Die *parent, uint64_t address, int depth, Dwarf_Die *out)
{
    Dwarf_Die die;
    for (int status = dwarf_child(parent, &die); status == 0 && depth < DEEPEST_NESTING;
         status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) == 1) {
            *out = die;
            return true;
        }
        if (tag == DW_TAG_lexical_block && find_inlined(&die, address, depth + 1, out))
            return true;
    }
    return false;
}

void debug_info_scopes(struct debug_info *info, uint64_t address, source_scope_vec *out)
{
    out->count = 0;
    struct span *unit_span = find_span(&info->unit_spans, address);
    if (!unit_span)
        return;
    struct unit *unit = &info->units.at[unit_span->unit];
    if (!unit->indexed) {
        index_functions(&unit->functions, &unit_span->die, 0);
        vec_sort(&unit->functions, compare_spans);
        unit->indexed = true;
    }

    const char *folder = text_attribute(&unit_span->die, DW_AT_comp_dir);
    struct span *function = find_span(&unit->functions, address);
    vec_push(out, function ? scope_of(&function->die, folder) : (struct source_scope){.folder = folder});
    if (function) {
        Dwarf_Die inner = function->die;
        while (out->count < DEEPEST_NESTING && find_inlined(&inner, address, 0, &inner)) {
            out->at[out->count - 1].file = file_attribute(&inner, DW_AT_call_file);
            out->at[out->count - 1].line = number_attribute(&inner, DW_AT_call_line);
            vec_push(out, scope_of(&inner, folder));
        }
    }
    Dwarf_Line *line = dwarf_getsrc_die(&unit_span->die, address);
    if (line) {
        out->at[out->count - 1].file = dwarf_linesrc(line, NULL, NULL);
        dwarf_lineno(line, &out->at[out->count - 1].line);
    }
}
