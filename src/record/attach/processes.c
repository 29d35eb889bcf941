#include "record/attach/processes.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "native/symbols/paths.h"
#include "record/session/output.h"

enum { KERNEL_THREAD_FLAG = 0x200000, MOST_NAMED = 8 };

bool processes_read(pid_t pid, struct listed_process *out)
{
    SCOPED(drop_fd) int proc_fd = proc_open(pid);
    struct proc_text stat = proc_read(proc_fd, "stat");
    const char *name = strchr(stat.text, '('), *name_end = strrchr(stat.text, ')');
    if (!name || !name_end || proc_number(stat.text, PROC_FLAGS) & KERNEL_THREAD_FLAG ||
        proc_is_zombie(proc_fd))
        return false;
    *out = (struct listed_process){
        .pid = pid,
        .parent = (pid_t)proc_number(stat.text, PROC_PARENT),
        .user = (uid_t)strtoul(proc_status_field(proc_read(proc_fd, "status").text, "Uid"), NULL, 10),
        .name = alloc_copy(name + 1, (size_t)(name_end - name - 1)),
        .cpu_ns = proc_time_ns(stat.text, PROC_USER_TICKS),
        .resident_bytes = (int64_t)proc_number(stat.text, PROC_RESIDENT_PAGES) * getpagesize(),
        .start_unix_ns = proc_start_unix_ns(stat.text),
    };
    proc_read_whole(proc_fd, "cmdline", &out->words);
    while (out->words.count && !out->words.at[out->words.count - 1])
        out->words.count--;
    if (!out->words.count)
        buffer_add_text(&out->words, out->name);
    return true;
}

void listed_process_fini(struct listed_process *process)
{
    free(process->name);
    vec_fini(&process->words);
}

static void listed_process_words(const struct listed_process *process, text_vec *out)
{
    for (const char *word = process->words.at; word < process->words.at + process->words.count;
         word += strlen(word) + 1)
        vec_push(out, word);
}

char *listed_process_command(const struct listed_process *process)
{
    SCOPED(drop_vec) text_vec words = {0};
    buffer command = {0};
    listed_process_words(process, &words);
    buffer_add(&command, "", 0);
    vec_each (word, &words)
        buffer_add_next_shell_word(&command, *word);
    return command.at;
}

char *processes_result_name(pid_t pid)
{
    SCOPED(listed_process_fini) struct listed_process process = {0};
    SCOPED(drop_vec) text_vec words = {0};
    if (processes_read(pid, &process))
        listed_process_words(&process, &words);
    if (words.count && strstr(words.at[0], ": ")) // a title, such as "gunicorn: master [app]"
        *strstr(process.words.at, ": ") = '\0';
    return output_name_after(&words);
}

void processes_list(process_list *out)
{
    SCOPED(drop_vec) id_vec pids = {0};
    proc_list(AT_FDCWD, "/proc", &pids);
    struct listed_process process;
    vec_each (pid, &pids)
        if ((pid_t)*pid != getpid() && processes_read((pid_t)*pid, &process))
            vec_push(out, process);
}

void process_list_fini(process_list *list)
{
    vec_each (process, list)
        listed_process_fini(process);
    vec_fini(list);
}

void processes_list_children(pid_t pid, id_vec *out)
{
    SCOPED(drop_fd) int proc_fd = proc_open(pid);
    SCOPED(drop_vec) id_vec ids = {0};
    if (access("/proc/thread-self/children", F_OK) != 0) { // not every kernel is built with it
        proc_list(AT_FDCWD, "/proc", &ids);
        vec_each (id, &ids)
            if (proc_number(proc_read(AT_FDCWD, "/proc/%u/stat", *id).text, PROC_PARENT) == (uint64_t)pid)
                vec_push(out, *id);
        return;
    }
    SCOPED(drop_vec) buffer text = {0};
    proc_list(proc_fd, "task", &ids);
    vec_each (tid, &ids) {
        SCOPED(drop_memory) char *file = alloc_printf("task/%u/children", *tid);
        proc_read_whole(proc_fd, file, &text);
        char *next = text.at;
        for (unsigned long child; (child = strtoul(next, &next, 10)) != 0;)
            vec_push(out, (uint32_t)child);
    }
}

pid_t processes_newest_pid(void)
{
    struct proc_text load = proc_read(AT_FDCWD, "/proc/loadavg");
    const char *last_word = strrchr(load.text, ' ');
    return last_word ? (pid_t)strtol(last_word, NULL, 10) : 0;
}

static bool is_named(const char *pattern, const char *path)
{
    const char *file = text_file_name(path);
    SCOPED(drop_memory) char *stem = alloc_copy(file, strlen(file) - path_script_suffix_length(file));
    SCOPED(drop_memory) char *title = alloc_copy(path, strcspn(path, ": ")); // "gunicorn: master [app]"
    return text_matches(pattern, path) || text_matches(pattern, file) || text_matches(pattern, stem) ||
           text_matches(pattern, title);
}

// Of Python's arguments only the script or the module counts, so that an editor with that file open is no
// match.
static bool matches(const struct listed_process *process, const char *pattern)
{
    SCOPED(drop_vec) text_vec words = {0};
    listed_process_words(process, &words);
    if (text_matches(pattern, process->name) || (words.count && is_named(pattern, words.at[0])))
        return true;
    for (size_t i = 1; i < words.count && text_starts_with(text_file_name(words.at[0]), "python"); i++) {
        const char *word = words.at[i];
        if (text_starts_with(word, "-c"))
            break;
        if (*word != '-' || (word[1] == 'm' && word[2]))
            return is_named(pattern, *word == '-' ? word + 2 : word);
        i += strcmp(word, "-X") == 0 || strcmp(word, "-W") == 0;
    }
    return false;
}

static const struct listed_process *find_pid(const process_list *list, pid_t pid)
{
    vec_each (process, list)
        if (process->pid == pid)
            return process;
    return NULL;
}

static bool has_matching_ancestor(const process_list *list, const struct listed_process *process,
                                  const char *name)
{
    for (size_t steps = 0; steps < list->count && (process = find_pid(list, process->parent)) != NULL;
         steps++)
        if (matches(process, name))
            return true;
    return false;
}

bool processes_find(const char *name, pid_t *out, struct error *err)
{
    SCOPED(process_list_fini) process_list list = {0};
    SCOPED(drop_vec) buffer named = {0};
    size_t count = 0, with_descendants = 0;
    processes_list(&list);
    vec_each (process, &list) {
        if (!matches(process, name))
            continue;
        count += !has_matching_ancestor(&list, process, name);
        *out = has_matching_ancestor(&list, process, name) ? *out : process->pid;
        SCOPED(drop_memory) char *command = listed_process_command(process);
        if (with_descendants++ < MOST_NAMED)
            buffer_printf(&named, "%s%d (%.60s)", named.count ? ", " : "", process->pid, command);
    }
    if (!count)
        return error_set(err, "no process is named '%s'; `pgrep -af NAME` finds its pid, for --pid", name);
    return count == 1 ||
           error_set(err, "%zu processes are named '%s': %s%s; choose one with --pid", with_descendants, name,
                     named.at, with_descendants > MOST_NAMED ? " and more" : "");
}
