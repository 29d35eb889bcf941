#include "web/server/process_list.h"

#include <pwd.h>

#include "common/base/alloc.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "output/report/json.h"
#include "record/attach/permission.h"
#include "record/attach/processes.h"

static bool is_python(pid_t pid)
{
    SCOPED(drop_fd) int proc_fd = proc_open(pid);
    SCOPED(drop_memory) char *program = proc_read_link(proc_fd, "exe");
    SCOPED(drop_vec) buffer maps = {0};
    if (text_starts_with(text_file_name(program), "python"))
        return true;
    proc_read_whole(proc_fd, "maps", &maps);
    return strstr(buffer_text(&maps), "/libpython");
}

static void add_user(struct json *json, uid_t user)
{
    char room[4096], number[16];
    struct passwd entry, *found = NULL;
    getpwuid_r(user, &entry, room, sizeof room, &found);
    snprintf(number, sizeof number, "%u", user);
    json_string(json, found ? found->pw_name : number);
}

void process_list_describe(buffer *out)
{
    SCOPED(process_list_fini) process_list list = {0};
    bool lists_all = permission_is_wide(); // plait may trace other users' processes
    processes_list(&list);
    struct json *json = &(struct json){.out = out};
    json_begin_array(json);
    vec_each (process, &list) {
        if (!lists_all && process->user != getuid())
            continue;
        SCOPED(drop_memory) char *command = listed_process_command(process);
        json_begin_object(json);
        json_integer(json_key(json, "pid"), process->pid);
        add_user(json_key(json, "user"), process->user);
        json_string(json_key(json, "command"), command);
        json_seconds(json_key(json, "cpu_s"), process->cpu_ns);
        json_integer(json_key(json, "resident_bytes"), process->resident_bytes);
        json_bool(json_key(json, "is_python"), is_python(process->pid));
        json_end(json);
    }
    json_end(json);
}
