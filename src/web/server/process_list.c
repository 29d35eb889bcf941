#include "web/server/process_list.h"

#include <inttypes.h>
#include <pwd.h>

#include "common/base/alloc.h"
#include "common/base/json_text.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "output/report/report.h"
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

static void add_user(buffer *out, uid_t user)
{
    char room[4096], number[16];
    struct passwd entry, *found = NULL;
    getpwuid_r(user, &entry, room, sizeof room, &found);
    snprintf(number, sizeof number, "%u", user);
    json_add_string(out, found ? found->pw_name : number);
}

void process_list_describe(buffer *out)
{
    SCOPED(process_list_fini) process_list list = {0};
    bool lists_all = permission_is_wide();
    processes_list(&list);
    buffer_add_text(out, "[");
    vec_each (process, &list) {
        if (!lists_all && process->user != getuid())
            continue;
        SCOPED(drop_memory) char *command = listed_process_command(process);
        buffer_printf(json_element(out), "{\"pid\": %d", process->pid);
        add_user(json_member(out, "user"), process->user);
        json_add_string(json_member(out, "command"), command);
        report_add_seconds(json_member(out, "cpu_s"), process->cpu_ns);
        buffer_printf(json_member(out, "resident_bytes"), "%" PRId64, process->resident_bytes);
        buffer_add_text(json_member(out, "is_python"), is_python(process->pid) ? "true}" : "false}");
    }
    buffer_add_text(out, "]");
}
