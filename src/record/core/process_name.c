#include "record/core/process_name.h"

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "record/core/process.h"

// A forked worker has its parent's title, then perhaps a passing one, and then its own.
enum { USUAL_CHANGES = 3 };

static void drop_cut_url(char *text, size_t room)
{
    if (strlen(text) < room - 1)
        return;
    char *last_space = strrchr(text, ' ');
    char *scheme_end = strstr(last_space ? last_space : text, "://");
    if (scheme_end)
        scheme_end[strlen("://")] = '\0';
}

void kernel_name_drop_cut_url(char name[WIRE_KERNEL_NAME_ROOM])
{
    drop_cut_url(name, WIRE_KERNEL_NAME_ROOM);
}

// A process that plait attaches to may have a title already, in which a slash ends no folder.
static bool is_title(const struct process *process, const char *word)
{
    if (!strpbrk(word, " :"))
        return false;
    SCOPED(drop_memory) char *relative = alloc_printf("%s/%s", process->first_folder, word);
    return access(*word == '/' ? word : relative, F_OK) != 0;
}

void process_name_begin(struct process *process, const char *arguments, size_t size)
{
    struct process_naming *naming = &process->naming;
    naming->arguments = arguments;
    naming->arguments_size = size;
    naming->first_name = is_title(process, arguments) ? arguments : text_file_name(arguments);
    process->name = alloc_text(naming->first_name);
}

// Whether the text is only the start of the command, with spaces between its words. setproctitle writes that
// before it is given any title.
static bool repeats_command(const struct process_naming *naming, const char *text)
{
    for (size_t i = 0; text[i]; i++) {
        if (i >= naming->arguments_size)
            return false;
        char expected = naming->arguments[i];
        if (text[i] != expected && !(expected == '\0' && text[i] == ' '))
            return false;
    }
    return true;
}

// At an exec, the kernel names a process after its program or its script.
static bool is_named_in_command(const struct process_naming *naming, const char *kernel_name)
{
    const char *end = naming->arguments + naming->arguments_size;
    for (const char *word = naming->arguments; word < end; word += strlen(word) + 1)
        if (text_starts_with(text_file_name(word), kernel_name) || text_starts_with(word, kernel_name))
            return true;
    return false;
}

// Python gives a thread's name to the kernel too, from 3.14. A forked child has that of the thread that
// forked.
static bool has_chosen_kernel_name(const struct process *process, const char *kernel_name)
{
    const struct process_naming *naming = &process->naming;
    const struct thread *main_thread = thread_set_running(&process->threads, process->hello.pid);
    bool is_name_of_thread =
        main_thread && main_thread->named_by_program && text_starts_with(main_thread->name, kernel_name);
    if (!*kernel_name || is_name_of_thread)
        return false;
    if (*naming->first_kernel_name)
        return strcmp(kernel_name, naming->first_kernel_name) != 0;
    return !is_named_in_command(naming, kernel_name) && !text_starts_with(kernel_name, "Thread");
}

static const char *choose_name(const struct process *process, struct wire_title *title)
{
    const struct process_naming *naming = &process->naming;
    if (!repeats_command(naming, title->first_word)) {
        drop_cut_url(title->first_word, sizeof title->first_word);
        return title->first_word;
    }
    // Whatever writes a title also gives its start to the kernel.
    if (text_starts_with(title->first_word, title->kernel_name) ||
        !has_chosen_kernel_name(process, title->kernel_name))
        return naming->first_name;
    kernel_name_drop_cut_url(title->kernel_name);
    return title->kernel_name;
}

void process_name_take(struct process *process, struct wire_title *title)
{
    title->kernel_name[sizeof title->kernel_name - 1] = '\0';
    title->first_word[sizeof title->first_word - 1] = '\0';
    if (!process->name)
        return;
    const char *name = choose_name(process, title);
    if (strcmp(name, process->name) == 0)
        return;
    free(process->name);
    process->name = alloc_text(name);
    process_put(process);
    process->naming.changes++;
    if (process->naming.changes == USUAL_CHANGES + 1)
        catalog_warn(process->recording->catalog, "process_renamed",
                     "A process kept changing its title. All its time is under the last one that plait saw; "
                     "ranges can tell its jobs apart.");
}

// This can read the name of the next program, just after an exec. The agent's report from before the exec is
// then still in the ring, and puts that right. A watcher sends no such report, and so reads the titles
// itself.
void process_name_poll(struct process *process)
{
    struct process_naming *naming = &process->naming;
    if (process->hello.is_read_only || process->has_final_report ||
        naming->polled_at_cpu_ns == process->cpu_ns)
        return;
    naming->polled_at_cpu_ns = process->cpu_ns;
    struct wire_title title;
    if (wire_title_read(process->proc_fd, &title))
        process_name_take(process, &title);
}
