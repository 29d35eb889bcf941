#include "record/stacks/address_space.h"

#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/base/hash.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "common/wire/inject_start.h"
#include "native/instructions/arithmetic.h"
#include "record/jit/jit_source.h"
#include "record/stacks/maps_line.h"
#include "store/file/packages.h"

enum { PAGE = 4096, LARGEST_MAPS = 256 << 20 };

static size_t read_live_code(const struct code_reader *reader, uint64_t address, void *out, size_t size)
{
    struct address_space *space = (struct address_space *)reader;
    const struct jit_region *region = jit_regions_find(&space->generated->regions, address);
    size_t copied = code_copies_read(&space->code_copies, space->reading_tid, address, out, size);
    return copied || !region || !region->object ? copied
                                                : jit_object_copy_code(region->object, address, out, size);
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
    space->fresh = space->knows_gdb_lists = false;
}

void address_space_fini(struct address_space *space)
{
    forget_mappings(space);
    site_table_fini(&space->other_sites);
    code_copies_fini(&space->code_copies);
}

bool address_space_take_jit(struct address_space *space, const struct ring_record *record)
{
    site_table_fini(&space->other_sites);
    return generated_take(space->generated, record);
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

// Reads the mappings again. The agent sends them before any can go away. So what /proc says now also holds
// for the present sample, unless such a record follows it in the ring. Then the first of those is used.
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

void address_space_begin_pass(struct address_space *space, int64_t now_ns)
{
    space->fresh = false;
    code_copies_begin_pass(&space->code_copies);
    // Generated code that ran in the last pass may have been replaced since.
    if (space->ran_generated_code && generated_refresh(space->generated, space->reading_tid))
        site_table_fini(&space->other_sites);
    space->ran_generated_code = space->generated_is_fresh = false;
    if (now_ns < space->forget_at_ns)
        return;
    space->forget_at_ns = now_ns + SECOND;
    idmap_fini(&space->unmapped);
    if (space->other_sites.sites.count) { // generated code comes and goes without a dlclose
        // The old mappings stay if the process has been killed meanwhile, since its last samples need them.
        refresh(space);
        space->fresh = false;
        site_table_fini(&space->other_sites);
    }
}

// Gives the agent the addresses of an interpreter's symbols. The generation is odd while they are written.
static void offer_interpreter(struct address_space *space, const struct mapping *mapping)
{
    struct wire_shared *shared = space->shared;
    space->offered_eval_loop = mapping->library->eval_loop.at[0].start + mapping->bias;
    shared->python_generation++;
    for (int i = 0; i < CPYTHON_SYMBOL_COUNT; i++) {
        uint64_t address = mapping->library->python.address[i];
        shared->python.address[i] = address ? address + mapping->bias : 0;
    }
    shared->python_generation++;
}

static bool is_generated(const struct mapping *mapping)
{
    return mapping->path[0] != '/' || text_starts_with(mapping->path, "/memfd:") ||
           text_starts_with(mapping->path, "/dev/");
}

// The paths by which a mapped file may be opened. The second serves in a container, and the last two reach a
// deleted file.
enum { PATH_COUNT = 4 };
struct paths {
    char *at[PATH_COUNT];
};

static struct paths paths_to(const struct address_space *space, const struct mapping *mapping)
{
    return (struct paths){
        {alloc_text(mapping->path), alloc_printf("/proc/%d/root%s", space->pid, mapping->path),
         alloc_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, space->pid, mapping->start, mapping->end),
         alloc_printf("/proc/%d/exe", space->pid)}};
}

static void drop_paths(struct paths *paths)
{
    for (size_t i = 0; i < PATH_COUNT; i++)
        free(paths->at[i]);
}

// The offset of the list of GDB's JIT interface from the start of the mapping; 0 if its file has none.
static uint64_t distance_to_gdb_list(const struct address_space *space, const struct mapping *mapping)
{
    struct recording_jit *jit = jit_of_recording(space->recording);
    uint64_t key =
        hash_bytes(hash_word(mapping->inode, mapping->offset), mapping->path, strlen(mapping->path));
    if (!idmap_get(&jit->gdb_lists, key)) {
        SCOPED(drop_paths) struct paths paths = paths_to(space, mapping);
        SCOPED(drop_image)
        struct image *image = library_open_image(mapping->inode, (const char *const *)paths.at, PATH_COUNT);
        uint64_t list = image ? gdb_list_find_in(image) : 0, code;
        vec_push(&jit->gdb_list_distances,
                 list && image_address_of_code(image, mapping->offset, &code) ? list - code : 0);
        idmap_put(&jit->gdb_lists, key, (uint32_t)jit->gdb_list_distances.count);
    }
    return jit->gdb_list_distances.at[idmap_get(&jit->gdb_lists, key) - 1];
}

// Searches all mappings, since the library that has the JIT compiler in it need not be on any stack.
static void learn_of_generated_code(struct address_space *space)
{
    vec_each (mapping, &space->mappings) {
        uint64_t distance =
            space->knows_gdb_lists || !mapping->inode ? 0 : distance_to_gdb_list(space, mapping);
        if (distance)
            gdb_lists_add(&space->generated->gdb, mapping->start + distance);
    }
    space->knows_gdb_lists = space->generated_is_fresh = true;
    generated_refresh(space->generated, space->reading_tid);
}

static void look_for_library(struct address_space *space, struct mapping *mapping)
{
    mapping->looked_for = true;
    if (!mapping->inode && strcmp(mapping->path, "[vdso]") != 0)
        return;
    SCOPED(drop_paths) struct paths paths = paths_to(space, mapping);
    const char *agent_path = space->recording->agent_path;
    // When plait attaches, it may load the agent from a copy in a memfd.
    bool is_injected_copy = agent_path && strcmp(mapping->path, "/memfd:" INJECT_COPY_NAME) == 0;
    struct library *library;
    if (is_injected_copy)
        library =
            library_find(space->recording, agent_path, space->recording->agent_file.st_ino, &agent_path, 1);
    else
        library = library_find(space->recording, mapping->path, mapping->inode, (const char *const *)paths.at,
                               PATH_COUNT);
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

static uint64_t first_address(const struct image *image)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == PT_LOAD)
            return image->segments[i].p_vaddr - image->segments[i].p_offset;
    return 0;
}

static void find_outside_libraries(struct address_space *space, struct frame_site *frame)
{
    uint64_t within = frame->address - !frame->interrupted;
    const struct jit_region *region = jit_regions_find(&space->generated->regions, within);
    if (region && region->library) {
        frame->library = region->library;
        frame->address -= region->start - first_address(region->library->named.image);
        return;
    }
    if (!region && !space->generated_is_fresh)
        learn_of_generated_code(space);
    space->ran_generated_code = true;
    bool added;
    struct unwind_rule rule;
    frame->site =
        site_table_find(&space->other_sites, &space->reader, frame->address, frame->interrupted, &added);
    if (added && generated_rule(space->generated, within, &rule))
        frame->site->from_cfi = site_keep_rule(space->recording, &rule);
}

bool address_space_find(struct address_space *space, uint64_t address, bool interrupted,
                        struct frame_site *out)
{
    uint64_t within = address - !interrupted; // a return address may lie just past its function
    struct mapping *mapping = find_mapping(space, within);
    // A guess at a return address may be any number, and the same wrong one comes again and again.
    if (!mapping && !space->fresh && (interrupted || !idmap_get(&space->unmapped, within / PAGE))) {
        refresh(space);
        mapping = find_mapping(space, within);
    }
    // Generated code may have been unmapped since the sample.
    if (!mapping && !code_copies_hold(&space->code_copies, within)) {
        idmap_put(&space->unmapped, within / PAGE, 1);
        return false;
    }
    if (mapping && !mapping->looked_for)
        look_for_library(space, mapping);

    *out = (struct frame_site){.address = address, .interrupted = interrupted};
    if (mapping) {
        out->library = mapping->library;
        out->address -= mapping->bias;
    }
    if (!out->library)
        find_outside_libraries(space, out);
    if (out->library)
        out->site = library_site(space->recording, out->library, out->address, interrupted);
    return true;
}

const struct unwind_rule *address_space_decode(struct address_space *space, const struct frame_site *frame)
{
    site_decode(space->recording, frame->site, frame->library ? &frame->library->reader : &space->reader,
                frame->address);
    return frame->site->from_code;
}

static location_id location_outside_libraries(struct address_space *space, uint64_t address, bool interrupted)
{
    const struct mapping *mapping = find_mapping(space, address);
    if (!mapping || is_generated(mapping) || jit_regions_find(&space->generated->regions, address))
        return generated_location(space->generated, &space->reader, address, interrupted);
    SCOPED(drop_memory) char *package = package_from_path(mapping->path, FRAME_NATIVE, ORIGIN_LIBRARY);
    struct function_description function = {.name = MARKER_UNKNOWN,
                                            .module = text_file_name(mapping->path),
                                            .kind = FRAME_NATIVE,
                                            .origin = ORIGIN_LIBRARY,
                                            .package = package};
    struct catalog *catalog = space->recording->catalog;
    return catalog_line(catalog, catalog_function(catalog, &function), 0, 0);
}

location_id address_space_location(struct address_space *space, const struct frame_site *frame)
{
    struct site *site = frame->site;
    uint64_t within = frame->address - !frame->interrupted;
    if (!site->location && frame->library) {
        // `arithmetic` has flags for the kinds of arithmetic instruction at the address. The loop around it
        // is examined only in the user's code and in libraries, not in CPython or the agent.
        bool may_loop = frame->library->named.origin <= ORIGIN_LIBRARY;
        unsigned arithmetic =
            frame->interrupted ? arithmetic_at(&frame->library->reader, within, may_loop) : 0;
        site->location =
            catalog_address(space->recording->catalog, frame->library->named.id, within, arithmetic);
        library_note_location(frame->library, within, site->location);
        namer_add(space->recording->namer, &frame->library->named, within, site->location);
    }
    return frame->library ? site->location : location_outside_libraries(space, within, frame->interrupted);
}
