#include "record/address_space.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/proc.h"
#include "base/text.h"
#include "record/maps_line.h"
#include "wire/late_start.h"

enum { PAGE = 4096, LARGEST_MAPS = 256 << 20 };

static size_t read_live_code(const struct code_reader *reader, uint64_t address, void *out, size_t size)
{
    return proc_read_memory(((const struct address_space *)reader)->reading_tid, address, out, size);
}

void address_space_init(struct address_space *space, struct recording *recording, pid_t pid,
                        const struct ring *ring, struct wire_shared *shared)
{
    *space = (struct address_space){.reader = {read_live_code},
                                    .recording = recording,
                                    .ring = ring,
                                    .shared = shared,
                                    .pid = pid,
                                    .reading_tid = pid};
}

static void forget_mappings(struct address_space *space)
{
    vec_each (mapping, &space->mappings)
        free(mapping->path);
    vec_fini(&space->mappings);
    idmap_fini(&space->unmapped);
    space->fresh = false;
}

void address_space_fini(struct address_space *space)
{
    forget_mappings(space);
    site_table_fini(&space->loose);
}

void address_space_begin_pass(struct address_space *space, int64_t now_ns)
{
    space->fresh = false;
    if (now_ns < space->forget_at_ns)
        return;
    space->forget_at_ns = now_ns + SECOND;
    idmap_fini(&space->unmapped);
    if (space->loose.sites.count) // generated code comes and goes without a dlclose
        address_space_fini(space);
}

static void add_line(struct address_space *space, char *text)
{
    struct maps_line line;
    if (maps_parse_line(text, &line) && line.is_code)
        vec_push(&space->mappings,
                 {line.start, line.end, line.offset, line.inode, .path = alloc_text(line.path)});
}

static struct mapping *find_mapping(const struct address_space *space, uint64_t address)
{
    size_t low = 0, high = space->mappings.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (space->mappings.at[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < space->mappings.count && space->mappings.at[low].start <= address ? &space->mappings.at[low]
                                                                                   : NULL;
}

void address_space_set(struct address_space *space, const char *maps, size_t size)
{
    forget_mappings(space);
    SCOPED(drop_memory) char *text = alloc_copy(maps, size);
    char *rest;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        add_line(space, line);
    if (size && !find_mapping(space, space->offered_eval_loop))
        space->offered_eval_loop = 0;
}

// The agent sends its mappings before any can go. So what /proc says now holds for the sample at
// hand, unless such a record has come since: the first of those is right then.
static void refresh(struct address_space *space)
{
    SCOPED(drop_vec) buffer live = {0};
    const pid_t readers[] = {space->pid, space->reading_tid};
    for (size_t i = 0; i < COUNT_OF(readers) && !live.count; i++) {
        SCOPED(drop_memory) char *path = alloc_printf("/proc/%d/task/%d/maps", space->pid, readers[i]);
        if (!buffer_add_file(&live, path, LARGEST_MAPS))
            live.count = 0;
    }
    struct ring_record sent = {0};
    for (uint64_t position = space->ring->position;
         ring_peek(space->ring, &position, &sent) && sent.kind != WIRE_MAPPINGS;) {
    }
    if (sent.kind == WIRE_MAPPINGS)
        address_space_set(space, sent.payload, sent.size);
    else if (live.count)
        address_space_set(space, live.at, live.count);
    space->fresh = true;
}

static void offer_interpreter(struct address_space *space, const struct mapping *mapping)
{
    struct wire_shared *shared = space->shared;
    space->offered_eval_loop = mapping->library->eval_loop.at[0].start + mapping->bias;
    shared->python_edition++;
    for (int i = 0; i < CPYTHON_SYMBOL_COUNT; i++) {
        uint64_t address = mapping->library->python.address[i];
        shared->python.address[i] = address ? address + mapping->bias : 0;
    }
    shared->python_edition++;
}

static bool is_generated(const struct mapping *mapping)
{
    return mapping->path[0] != '/' || text_starts_with(mapping->path, "/memfd:") ||
           text_starts_with(mapping->path, "/dev/");
}

static void look_for_library(struct address_space *space, struct mapping *mapping)
{
    mapping->looked_for = true;
    if (!mapping->inode && strcmp(mapping->path, "[vdso]") != 0)
        return;
    // In a container the path is another; a deleted file is still reachable through the last two.
    SCOPED(drop_memory) char *in_its_root = alloc_printf("/proc/%d/root%s", space->pid, mapping->path);
    SCOPED(drop_memory)
    char *as_mapped =
        alloc_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, space->pid, mapping->start, mapping->end);
    SCOPED(drop_memory) char *as_program = alloc_printf("/proc/%d/exe", space->pid);
    const char *ways[] = {mapping->path, in_its_root, as_mapped, as_program};
    const char *agent_path = space->recording->agent_path;
    struct library *library =
        agent_path && strcmp(mapping->path, "/memfd:" LATE_COPY_NAME) == 0
            ? library_find(space->recording, agent_path, space->recording->agent_file.st_ino, &agent_path, 1)
            : library_find(space->recording, mapping->path, mapping->inode, ways, COUNT_OF(ways));
    uint64_t address;
    if (library && image_address_of_code(library->named.image, mapping->offset, &address)) {
        mapping->library = library;
        mapping->bias = mapping->start - address;
        if (library->named.origin == ORIGIN_INTERPRETER && !space->has_own_interpreter &&
            !space->offered_eval_loop)
            offer_interpreter(space, mapping);
    } else if (!is_generated(mapping)) {
        catalog_warn(space->recording->catalog, "library_unreadable",
                     "%s was removed, replaced or is unreadable, so its functions have no names.",
                     mapping->path);
    }
}

bool address_space_find(struct address_space *space, uint64_t address, bool interrupted,
                        struct frame_site *out)
{
    uint64_t within = address - !interrupted;
    struct mapping *mapping = find_mapping(space, within);
    // A guess at a return address may be any number, and the same wrong one comes again and again.
    if (!mapping && !space->fresh && (interrupted || !idmap_get(&space->unmapped, within / PAGE))) {
        refresh(space);
        mapping = find_mapping(space, within);
    }
    if (!mapping) {
        idmap_put(&space->unmapped, within / PAGE, 1);
        return false;
    }
    if (!mapping->looked_for)
        look_for_library(space, mapping);

    bool added;
    *out = (struct frame_site){
        .library = mapping->library, .address = address - mapping->bias, .interrupted = interrupted};
    out->site = out->library ? library_site(space->recording, out->library, out->address, interrupted)
                             : site_table_find(&space->loose, &space->reader, address, interrupted, &added);
    return true;
}

const struct unwind_rule *address_space_decode(struct address_space *space, const struct frame_site *frame)
{
    site_decode(space->recording, frame->site, frame->library ? &frame->library->reader : &space->reader,
                frame->address);
    return frame->site->from_code;
}

static uint32_t loose_location(struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = find_mapping(space, address);
    struct function_description function = {
        .name = "[generated code]", .module = "", .kind = FRAME_JIT, .origin = ORIGIN_LIBRARY};
    if (mapping && !is_generated(mapping))
        function = (struct function_description){.name = MARKER_UNKNOWN,
                                                 .module = text_file_name(mapping->path),
                                                 .kind = FRAME_NATIVE,
                                                 .origin = ORIGIN_LIBRARY};
    struct catalog *catalog = space->recording->catalog;
    return catalog_line(catalog, catalog_function(catalog, &function), 0, 0);
}

uint32_t address_space_location(struct address_space *space, const struct frame_site *frame)
{
    struct site *site = frame->site;
    uint64_t within = frame->address - !frame->interrupted;
    if (!site->location && frame->library) {
        site->location = catalog_address(space->recording->catalog, frame->library->named.id, within);
        namer_add(space->recording->namer, &frame->library->named, within, site->location);
    } else if (!site->location) {
        site->location = loose_location(space, within);
    }
    return site->location;
}
