#include "web/server/result_list.h"

#include <dirent.h>
#include <pthread.h>
#include <sys/stat.h>

#include "analysis/engine/user_code.h"
#include "analysis/engine/warnings.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "web/api/cache.h"

enum { ROOM_FOR_CHUNKS = 256 << 20 }; // bytes of unpacked events that each open result may keep
enum { MOST_LISTED = 500 };

// Requests are sorted into workloads, so that a slow one does not hold up the page's other panes. Each
// workload has a slot of its own: an open copy of the result, with a cache and a lock. The slow ones are the
// timeline, and views that read every range (a span of time that the program marks through NVTX or ITT).
enum workload {
    FOR_PANES,   // every view that is not named below
    FOR_RANGES,  // the views that go through all ranges
    FOR_TRACKS,  // the timeline's threads
    FOR_CURVES,  // the timeline's memory and counters
    FOR_CHANGES, // the new result of a comparison
    FOR_BASE,    // the old one, under the lock of FOR_CHANGES
    WORKLOAD_COUNT
};

struct slot {
    pthread_mutex_t lock;
    struct result_cache cache;
    struct stat opened; // the file as it was then
};

struct result_list {
    const text_vec *paths, *user_code;
    bool with_folder;
    struct slot slots[WORKLOAD_COUNT];
};

struct result_list *result_list_new(const text_vec *paths, bool with_folder, const text_vec *user_code)
{
    struct result_list *results = NEW(struct result_list);
    results->paths = paths;
    results->user_code = user_code;
    results->with_folder = with_folder;
    for (int workload = 0; workload < WORKLOAD_COUNT; workload++)
        pthread_mutex_init(&results->slots[workload].lock, NULL);
    return results;
}

static void clear(struct slot *slot)
{
    cache_fini(&slot->cache);
    drop_result(&slot->cache.result);
    slot->cache = (struct result_cache){0};
}

void result_list_free(struct result_list *results)
{
    for (int workload = 0; workload < WORKLOAD_COUNT; workload++)
        clear(&results->slots[workload]);
    free(results);
}

static bool was_named(const struct result_list *results, const char *name)
{
    vec_each (path, results->paths)
        if (strcmp(*path, name) == 0)
            return true;
    return false;
}

static bool is_in_folder(const struct result_list *results, const char *name)
{
    return results->with_folder && !strchr(name, '/') && text_ends_with(name, ".plait");
}

struct listed {
    char *name;
    int64_t size, time_ns;
};
typedef VEC(struct listed) listed_vec;

static void add_if_file(listed_vec *list, const char *name)
{
    struct stat status;
    if (stat(name, &status) == 0 && S_ISREG(status.st_mode))
        vec_push(list,
                 {alloc_text(name), status.st_size, status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec});
}

static int compare_ages(const void *left, const void *right)
{
    return COMPARE(((const struct listed *)right)->time_ns, ((const struct listed *)left)->time_ns);
}

static void drop_list(listed_vec *list)
{
    vec_each (result, list)
        free(result->name);
    vec_fini(list);
}

static listed_vec list_results(const struct result_list *results)
{
    listed_vec list = {0};
    vec_each (path, results->paths)
        add_if_file(&list, *path);
    size_t named = list.count;
    DIR *folder = opendir(".");
    for (struct dirent *entry = folder ? readdir(folder) : NULL; entry; entry = readdir(folder))
        if (is_in_folder(results, entry->d_name) && !was_named(results, entry->d_name))
            add_if_file(&list, entry->d_name);
    if (folder)
        closedir(folder);
    if (list.count > named)
        qsort(list.at + named, list.count - named, sizeof *list.at, compare_ages);
    return list;
}

void result_list_write(const struct result_list *results, struct json *json)
{
    SCOPED(drop_list) listed_vec list = list_results(results);
    json_begin_array(json);
    for (const struct listed *result = list.at; result && result < list.at + MIN(list.count, MOST_LISTED);
         result++) {
        json_begin_object(json);
        json_integer(json_key(json, "bytes"), result->size);
        json_integer(json_key(json, "written_unix_s"), result->time_ns / SECOND);
        json_string(json_key(json, "name"), result->name);
        json_end(json);
    }
    json_end(json);
}

static enum workload workload_of(const char *view, const request_parameters *parameters)
{
    const struct view *known = cache_find_view(view, &(struct error){0});
    if (known && known->reads_ranges)
        return FOR_RANGES;
    if (strcmp(view, "diff") == 0)
        return FOR_CHANGES;
    if (strcmp(view, "summary") == 0 && !request_get(parameters, "skip-ranges"))
        return FOR_RANGES;
    if (strcmp(view, "tracks") == 0)
        return FOR_TRACKS;
    return strcmp(view, "timeline") == 0 ? FOR_CURVES : FOR_PANES;
}

static bool open_in_slot(struct slot *slot, const char *name, const text_vec *user_code, struct error *err)
{
    struct stat now = {0};
    stat(name, &now);
    if (slot->cache.result && strcmp(slot->cache.result->path, name) == 0 &&
        now.st_ino == slot->opened.st_ino && now.st_size == slot->opened.st_size &&
        now.st_mtim.tv_sec == slot->opened.st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == slot->opened.st_mtim.tv_nsec)
        return true;
    clear(slot);
    slot->opened = now;
    if (!result_open(name, &slot->cache.result, err))
        return false;
    user_code_apply(slot->cache.result, user_code);
    warnings_complete(slot->cache.result);
    slot->cache.result->room_for_chunks = ROOM_FOR_CHUNKS;
    return true;
}

// The page knows a name that is not UTF-8 only with escapes such as \xff, so such a name is looked up in the
// list.
static bool open_listed(const struct result_list *results, struct slot *slot, const char *name,
                        struct error *err)
{
    SCOPED(drop_list) listed_vec list = name && strstr(name, "\\x") ? list_results(results) : (listed_vec){0};
    vec_each (result, &list) {
        SCOPED(drop_vec) buffer shown = {0};
        text_add_valid(&shown, result->name);
        if (strcmp(buffer_text(&shown), name) == 0)
            name = result->name;
    }
    if (!name || !(was_named(results, name) || is_in_folder(results, name)))
        return error_wrong_call(err, "this viewer has no result '%s'", name ? name : "");
    return open_in_slot(slot, name, results->user_code, err);
}

bool result_list_answer(struct result_list *results, const char *view, const request_parameters *parameters,
                        buffer *out, struct error *err)
{
    enum workload workload = workload_of(view, parameters);
    struct slot *slot = &results->slots[workload];
    struct slot *base = &results->slots[FOR_BASE];
    pthread_mutex_lock(&slot->lock);
    bool answered = open_listed(results, slot, request_get(parameters, "result"), err);
    if (workload == FOR_CHANGES)
        answered = answered && open_listed(results, base, request_get(parameters, "base"), err) &&
                   cache_compare(&base->cache, &slot->cache, parameters, out, err);
    else
        answered = answered && cache_answer(&slot->cache, view, parameters, out, err);
    pthread_mutex_unlock(&slot->lock);
    return answered;
}

void result_list_prepare(struct result_list *results)
{
    SCOPED(drop_list) listed_vec list = list_results(results);
    SCOPED(drop_vec) buffer unused = {0};
    struct parameter result = {"result", list.count ? list.at[0].name : ""};
    (void)!result_list_answer(results, "hotspots", &(request_parameters){&result, 1, 1}, &unused,
                              &(struct error){0});
}
