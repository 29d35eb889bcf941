#include "record/jit/perf_map.h"

#include <fcntl.h>

#include "common/base/alloc.h"
#include "common/base/proc.h"

enum { PIECE = 1 << 20, MOST_PIECES_AT_ONCE = 64 };

void perf_map_init(struct perf_map *map, pid_t pid, pid_t own_pid)
{
    SCOPED(drop_fd) int proc_fd = proc_open(pid);
    struct stat process, ours, its;
    bool lives = proc_fd >= 0 && fstat(proc_fd, &process) == 0 && fstatat(proc_fd, "root/tmp", &its, 0) == 0;
    *map = (struct perf_map){
        .pid = pid,
        .own_pid = own_pid,
        .owner = lives ? process.st_uid : geteuid(),
        .born_unix_ns =
            lives ? proc_start_unix_ns(proc_read(proc_fd, "stat").text) : clock_read_ns(CLOCK_REALTIME),
        .shares_our_files =
            !lives || (stat("/tmp", &ours) == 0 && ours.st_dev == its.st_dev && ours.st_ino == its.st_ino),
        .fd = -1};
}

// Anybody can make a file in /tmp, so its owner and its age are checked.
static int open_file(const struct perf_map *map)
{
    SCOPED(drop_memory)
    char *path = map->shares_our_files
                     ? alloc_printf("/tmp/perf-%d.map", map->own_pid)
                     : alloc_printf("/proc/%d/root/tmp/perf-%d.map", map->pid, map->own_pid);
    struct stat file;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) &&
        (file.st_uid == map->owner || !file.st_uid) && file.st_mtim.tv_sec >= map->born_unix_ns / SECOND - 1)
        return fd;
    drop_fd(&fd);
    return -1;
}

// "START SIZE NAME", with numbers in hex.
static bool add_line(char *line, struct jit_regions *regions)
{
    char *size, *name;
    struct jit_function function = {.start = strtoull(line, &size, 16), .module = "", .file = ""};
    function.end = function.start + strtoull(size, &name, 16);
    function.name = name + strspn(name, " \t");
    bool is_sound = size > line && name > size && function.name > name && *function.name;
    if (is_sound)
        jit_regions_add_function(regions, &function, false);
    return is_sound;
}

bool perf_map_read(struct perf_map *map, struct jit_regions *regions)
{
    struct stat file;
    if (map->fd < 0)
        map->fd = open_file(map);
    if (map->fd < 0 || fstat(map->fd, &file) != 0 || file.st_size == map->read)
        return false;
    map->read = file.st_size < map->read ? 0 : map->read; // it has been begun anew
    SCOPED(drop_memory) char *text = alloc_resize(NULL, PIECE, 1);
    bool has_added = false;
    for (ssize_t size = PIECE, pieces = 0; size == PIECE && pieces < MOST_PIECES_AT_ONCE; pieces++) {
        size = pread(map->fd, text, PIECE, map->read);
        if (size <= 0)
            break;
        char *line = text;
        for (char *end; (end = memchr(line, '\n', (size_t)(text + size - line))) != NULL; line = end + 1) {
            *end = '\0';
            has_added |= add_line(line, regions);
        }
        map->read += line == text && size == PIECE ? PIECE : line - text;
    }
    return has_added;
}
