#include "cli/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/text.h"
#include "record/output.h"
#include "store/profile.h"

enum { SSH_FAILED = 255 };

struct link {
    char *host;
    buffer start; // of each command there
    char result[32];
};

static void link_fini(struct link *link)
{
    free(link->host);
    vec_fini(&link->start);
}

static volatile sig_atomic_t interruption, running_ssh;

static void note_signal(int signo)
{
    interruption = signo;
    if (running_ssh)
        kill(running_ssh, signo);
}

static bool link_init(struct link *link, const char *target, struct error *err)
{
    size_t length = text_starts_with(target, "ssh://") ? strlen(target) : strcspn(target, ":");
    const char *folder = target + length + (target[length] != '\0');
    folder += text_starts_with(folder, "~/") ? 2 : strcmp(folder, "~") == 0;
    link->host = alloc_copy(target, length);
    buffer_add_text(&link->start, *folder ? "cd " : "");
    if (*folder) {
        buffer_add_text(&link->start, *folder == '-' ? "./" : "");
        buffer_add_shell_word(&link->start, folder);
        buffer_add_text(&link->start, " && ");
    }
    snprintf(link->result, sizeof link->result, ".plait-%016" PRIx64,
             hash_word((uint64_t)getpid(), (uint64_t)clock_read_ns(CLOCK_REALTIME)));
    return (length && *target != '-') ||
           error_wrong_call(err, "--ssh needs HOST or HOST:FOLDER, not '%s'", target);
}

// With `fd` that is its input and output; else it has plait's own.
static bool start_ssh(const struct link *link, const char *command, int fd, struct error *err)
{
    // Through a terminal there, Ctrl-C reaches the program as it would here.
    bool has_terminal = fd < 0 && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);
    SCOPED(drop_memory) char *whole = alloc_printf("%s%s", link->start.at, command);
    char *words[] = {"ssh", has_terminal ? "-t" : "-T", "--", link->host, whole, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int standard = STDIN_FILENO; fd >= 0 && standard <= STDOUT_FILENO; standard++)
        posix_spawn_file_actions_adddup2(&actions, fd, standard);
    pid_t pid = 0;
    errno = posix_spawnp(&pid, "ssh", &actions, NULL, words, environ);
    running_ssh = errno ? 0 : pid;
    bool started = running_ssh || error_from_errno(err, "cannot run ssh");
    posix_spawn_file_actions_destroy(&actions);
    return started;
}

static int wait_for_ssh(void)
{
    int status = W_EXITCODE(SSH_FAILED, 0);
    while (waitpid(running_ssh, &status, 0) < 0 && errno == EINTR) {
    }
    running_ssh = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : SSH_FAILED;
}

// A login script may print lines of its own first.
static bool receive(FILE *from, const char *path, struct error *err)
{
    static const char heading[] = "plait-result ";
    char bytes[1 << 16];
    do {
        if (!fgets(bytes, sizeof bytes, from))
            return error_set(err, "there is none, or the connection failed");
    } while (!text_starts_with(bytes, heading));
    SCOPED(drop_file) FILE *to = fopen(path, "we");
    for (uint64_t left = strtoull(bytes + strlen(heading), NULL, 10), size; to && left; left -= size) {
        if (!(size = fread(bytes, 1, MIN(left, sizeof bytes), from)))
            return error_set(err, "the connection ended early");
        if (fwrite(bytes, 1, size, to) != size)
            break;
    }
    return (to && !ferror(to) && fflush(to) == 0) || error_from_errno(err, "cannot write it");
}

// The host removes its copy only once this one has been opened. An interrupted ssh leaves the recording
// running, so that is ended first.
static bool fetch(const struct link *link, const struct remote *remote, const char *path,
                  struct profile **out, struct error *err)
{
    static const char script[] =
        "test -z \"$3\" || \"$2\" control stop --kill \"$1\" >/dev/null 2>&1; test -f \"$1\" && "
        "echo && echo plait-result $(wc -c <\"$1\") && cat \"$1\" && read -r answer && rm \"$1\"";
    const char *words[] = {
        "sh", "-c", script, "sh", link->result, remote->executable, interruption ? "stop" : ""};
    SCOPED(drop_vec) buffer command = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        buffer_add_next_shell_word(&command, words[i]);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(err, "cannot talk to ssh");
    bool started = start_ssh(link, command.at, ends[1], err);
    close(ends[1]);
    FILE *from = fdopen(ends[0], "r");
    bool fetched = started && from && receive(from, path, err) && profile_open(path, out, err);
    if (fetched && (*out)->complete)
        send(ends[0], "\n", 1, MSG_NOSIGNAL);
    if (from)
        fclose(from);
    if (started)
        wait_for_ssh();
    return fetched;
}

static bool record_there(const struct link *link, const struct remote *remote, int *status, struct error *err)
{
    SCOPED(drop_vec) buffer command = {0};
    const char *const start[] = {remote->executable, "record", "-q", "-o", link->result};
    for (size_t i = 0; i < COUNT_OF(start); i++)
        buffer_add_next_shell_word(&command, start[i]);
    vec_each (word, &remote->options)
        buffer_add_next_shell_word(&command, *word);
    buffer_add_text(&command, " --");
    vec_each (word, remote->command)
        buffer_add_next_shell_word(&command, *word);
    if (!start_ssh(link, command.at, -1, err))
        return false;
    *status = wait_for_ssh();
    return true;
}

bool remote_record(const struct remote *remote, const struct record_options *local,
                   struct record_outcome *out, struct error *err)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    SCOPED(link_fini) struct link link = {0};
    SCOPED(output_fini) struct output output = {0};
    SCOPED(drop_profile) struct profile *profile = NULL;
    int status = 0;
    *out = (struct record_outcome){.failure_status = RECORD_FAILED};
    if (!link_init(&link, remote->target, err) || !output_create(local, link.host, &output, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (signal(endings[i], note_signal) == SIG_IGN) // as under nohup
            signal(endings[i], SIG_IGN);
    if (!record_there(&link, remote, &status, err))
        return false;
    if (!fetch(&link, remote, output.unclaimed, &profile, err)) {
        out->failure_status =
            status == RECORD_CANNOT_RUN || status == RECORD_NOT_FOUND ? status : RECORD_FAILED;
        return status == RECORD_NOT_FOUND
                   ? error_set(err,
                               "%s lacks the command, or plait itself, which --remote-plait PATH can name",
                               link.host)
                   : error_prefix(err, "cannot fetch the result %s from %s", link.result, link.host);
    }
    if (!output_claim(&output, err))
        return false;
    if (local->on_written)
        local->on_written(output.path);
    if (!profile->complete)
        return error_set(err, "the recording on %s did not finish, and its result stays there as %s",
                         link.host, link.result);
    out->wait_status = profile->signal > 0 && profile->signal < NSIG ? (int)profile->signal
                       : interruption && remote->command->count      ? interruption
                                                                : W_EXITCODE(interruption ? 0 : status, 0);
    return true;
}
