#include "web/server/shelf.h"

#include <dirent.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/stat.h>

#include "analysis/engine/warnings.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/json_text.h"
#include "common/base/text.h"
#include "web/api/desk.h"

enum { ROOM_FOR_CHUNKS = 256 << 20, MOST_LISTED = 500 };

// Going through all ranges can take seconds, and neither that nor the timeline may hold up the other panes.
enum duty { FOR_PANES, FOR_RANGES, FOR_TRACKS, FOR_CURVES, FOR_CHANGES, FOR_BASE, DUTY_COUNT };

struct seat {
    pthread_mutex_t lock;
    struct desk desk;
    struct stat opened;
};

struct shelf {
    const text_vec *paths;
    bool with_folder;
    struct seat seats[DUTY_COUNT];
};

struct shelf *shelf_new(const text_vec *paths, bool with_folder)
{
    struct shelf *shelf = NEW(struct shelf);
    shelf->paths = paths;
    shelf->with_folder = with_folder;
    for (int duty = 0; duty < DUTY_COUNT; duty++)
        pthread_mutex_init(&shelf->seats[duty].lock, NULL);
    return shelf;
}

static void clear(struct seat *seat)
{
    desk_fini(&seat->desk);
    drop_result(&seat->desk.result);
    seat->desk = (struct desk){0};
}

void shelf_free(struct shelf *shelf)
{
    for (int duty = 0; duty < DUTY_COUNT; duty++)
        clear(&shelf->seats[duty]);
    free(shelf);
}

static bool was_named(const struct shelf *shelf, const char *name)
{
    vec_each (path, shelf->paths)
        if (strcmp(*path, name) == 0)
            return true;
    return false;
}

static bool is_in_folder(const struct shelf *shelf, const char *name)
{
    return shelf->with_folder && !strchr(name, '/') && text_ends_with(name, ".plait");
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

static listed_vec list_results(const struct shelf *shelf)
{
    listed_vec list = {0};
    vec_each (path, shelf->paths)
        add_if_file(&list, *path);
    size_t named = list.count;
    DIR *folder = opendir(".");
    for (struct dirent *entry; folder && (entry = readdir(folder)) != NULL;)
        if (is_in_folder(shelf, entry->d_name) && !was_named(shelf, entry->d_name))
            add_if_file(&list, entry->d_name);
    if (folder)
        closedir(folder);
    if (list.count > named)
        qsort(list.at + named, list.count - named, sizeof *list.at, compare_ages);
    return list;
}

void shelf_list(const struct shelf *shelf, buffer *out)
{
    SCOPED(drop_list) listed_vec list = list_results(shelf);
    buffer_add_text(out, "[");
    for (const struct listed *result = list.at; result && result < list.at + MIN(list.count, MOST_LISTED);
         result++) {
        buffer_printf(json_element(out), "{\"bytes\": %" PRId64 ", \"written_unix_s\": %" PRId64,
                      result->size, result->time_ns / SECOND);
        json_add_string(json_member(out, "name"), result->name);
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "]");
}

static enum duty duty_for(const char *view, const question *asked)
{
    const struct view *known = desk_find_view(view, &(struct error){0});
    if (known && known->reads_ranges)
        return FOR_RANGES;
    if (strcmp(view, "diff") == 0)
        return FOR_CHANGES;
    if (strcmp(view, "summary") == 0 && !question_get(asked, "skip-ranges"))
        return FOR_RANGES;
    return strcmp(view, "tracks") == 0 ? FOR_TRACKS : strcmp(view, "timeline") == 0 ? FOR_CURVES : FOR_PANES;
}

static bool take_seat(struct seat *seat, const char *name, struct error *err)
{
    struct stat now = {0};
    stat(name, &now);
    if (seat->desk.result && strcmp(seat->desk.result->path, name) == 0 &&
        now.st_ino == seat->opened.st_ino && now.st_size == seat->opened.st_size &&
        now.st_mtim.tv_sec == seat->opened.st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == seat->opened.st_mtim.tv_nsec)
        return true;
    clear(seat);
    seat->opened = now;
    if (!result_open(name, &seat->desk.result, err))
        return false;
    warnings_complete(seat->desk.result);
    seat->desk.result->room_for_chunks = ROOM_FOR_CHUNKS;
    return true;
}

// The page knows a name that is not UTF-8 only as it is shown.
static bool seat_result(const struct shelf *shelf, struct seat *seat, const char *name, struct error *err)
{
    SCOPED(drop_list) listed_vec list = name && strstr(name, "\\x") ? list_results(shelf) : (listed_vec){0};
    vec_each (result, &list) {
        SCOPED(drop_vec) buffer shown = {0};
        text_add_valid(&shown, result->name);
        name = strcmp(buffer_text(&shown), name) == 0 ? result->name : name;
    }
    if (!name || !(was_named(shelf, name) || is_in_folder(shelf, name)))
        return error_wrong_call(err, "this viewer has no result '%s'", name ? name : "");
    return take_seat(seat, name, err);
}

bool shelf_answer(struct shelf *shelf, const char *view, const question *asked, buffer *out,
                  struct error *err)
{
    enum duty duty = duty_for(view, asked);
    struct seat *seat = &shelf->seats[duty], *base = &shelf->seats[FOR_BASE]; // under the lock of FOR_CHANGES
    pthread_mutex_lock(&seat->lock);
    bool answered = seat_result(shelf, seat, question_get(asked, "result"), err);
    if (duty == FOR_CHANGES)
        answered = answered && seat_result(shelf, base, question_get(asked, "base"), err) &&
                   desk_compare(&base->desk, &seat->desk, asked, out, err);
    else
        answered = answered && desk_answer(&seat->desk, view, asked, out, err);
    pthread_mutex_unlock(&seat->lock);
    return answered;
}

void shelf_prepare(struct shelf *shelf)
{
    SCOPED(drop_list) listed_vec list = list_results(shelf);
    SCOPED(drop_vec) buffer unused = {0};
    struct parameter result = {"result", list.count ? list.at[0].name : ""};
    (void)!shelf_answer(shelf, "hotspots", &(question){&result, 1, 1}, &unused, &(struct error){0});
}
