#include "cli/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "record/session/output.h"
#include "store/file/secret_columns.h"
#include "store/read/result.h"

enum { SSH_FAILED = 255, POLL_US = 20000 };

// The other host. Recording, each signal and fetching take an ssh connection of their own to it.
struct link {
    char *host;
    buffer start;    // what each command there begins with: "cd FOLDER && ", or nothing
    char result[32]; // the temporary name of the result there
    bool is_cut_off; // a signal to end the program may not have reached it
};

static void link_fini(struct link *link)
{
    free(link->host);
    vec_fini(&link->start);
}

// While it records, a signal is passed on to the other host. While it fetches, a signal ends that ssh.
static volatile sig_atomic_t interruption; // the last signal that asked plait to end
static volatile sig_atomic_t fetching_ssh; // its pid, or 0
static _Atomic unsigned unsent_signals;    // a bit for each

static bool is_ending(int signo)
{
    return signo != SIGUSR1 && signo != SIGUSR2;
}

static void note_signal(int signo)
{
    unsent_signals |= 1U << signo;
    if (!is_ending(signo))
        return;
    interruption = signo;
    if (fetching_ssh)
        kill(fetching_ssh, signo);
}

// The login shell may be of any kind. The script has the result's name as $1, and `argument` as $2.
static void add_script(buffer *command, const char *script, const struct link *link, const char *argument)
{
    const char *const words[] = {"sh", "-c", script, "sh", link->result, argument};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        buffer_add_next_shell_word(command, words[i]);
}

static void add_executable(buffer *command, const struct remote *remote)
{
    bool is_at_home = text_starts_with(remote->executable, "~/");
    buffer_add_text(command, is_at_home ? " ~/" : " ");
    buffer_add_shell_word(command, remote->executable + (is_at_home ? 2 : 0));
}

static bool link_init(struct link *link, const char *target, struct error *err)
{
    size_t length = text_starts_with(target, "ssh://") ? strlen(target) : strcspn(target, ":");
    const char *folder = target[length] ? target + length + 1 : "";
    if (text_starts_with(folder, "~/")) // ssh begins in the home folder anyway
        folder += strlen("~/");
    else if (strcmp(folder, "~") == 0)
        folder = "";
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

// Runs a command on the host. `fd` becomes ssh's input and output; with -1 it has plait's own. Returns ssh's
// pid, or 0 if it fails.
static pid_t start_ssh(const struct link *link, const char *command, int fd, struct error *err)
{
    // Through a terminal there, Ctrl-C reaches the program as it would here.
    bool has_terminal = fd < 0 && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);
    SCOPED(drop_memory) char *whole = alloc_printf("%s%s", link->start.at, command);
    char *words[] = {"ssh", has_terminal ? "-t" : "-T", "--", link->host, whole, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int standard = STDIN_FILENO; fd >= 0 && standard <= STDOUT_FILENO; standard++)
        posix_spawn_file_actions_adddup2(&actions, fd, standard);
    posix_spawnattr_t attributes;
    sigset_t spared;
    sigemptyset(&spared);
    sigaddset(&spared, SIGUSR1);
    sigaddset(&spared, SIGUSR2);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &spared);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t pid = 0;
    errno = posix_spawnp(&pid, "ssh", &actions, &attributes, words, environ);
    bool started = !errno || error_from_errno(err, "cannot run ssh");
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return started ? pid : 0;
}

static int status_of_ssh(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : SSH_FAILED;
}

static int wait_for_ssh(pid_t ssh)
{
    int status = W_EXITCODE(SSH_FAILED, 0);
    while (ssh && waitpid(ssh, &status, 0) < 0 && errno == EINTR) {
    }
    return status_of_ssh(status);
}

// Sends a signal to plait on the other host, which passes it on to the program.
static bool send_signal(const struct link *link, int signo)
{
    SCOPED(drop_vec) buffer command = {0};
    SCOPED(drop_fd) int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    SCOPED(drop_memory) char *number = alloc_printf("-%d", signo);
    add_script(&command, "{ kill $2 $(cat \"$1.pid\"); } 2>/dev/null", link, number);
    return wait_for_ssh(start_ssh(link, command.at, nothing, &(struct error){0})) == 0;
}

static int wait_for_recording(struct link *link, pid_t ssh)
{
    int status = W_EXITCODE(SSH_FAILED, 0);
    for (bool has_ended = false; !has_ended || unsent_signals; usleep(POLL_US)) {
        bool asks_to_end = false, is_out_of_reach = false;
        for (unsigned bits = atomic_exchange(&unsent_signals, 0); bits; bits &= bits - 1) {
            int signo = __builtin_ctz(bits);
            is_out_of_reach |= !send_signal(link, signo) && is_ending(signo);
            asks_to_end |= is_ending(signo);
        }
        has_ended = has_ended || waitpid(ssh, &status, WNOHANG) != 0;
        if (is_out_of_reach && !has_ended)
            kill(ssh, SIGTERM);
        link->is_cut_off |= is_out_of_reach || (asks_to_end && has_ended);
    }
    return status_of_ssh(status);
}

// Copies the result into `path`. A login script may print lines of its own first. If no result begins, this
// fails without setting an error.
static bool receive(FILE *from, const char *path, struct error *err)
{
    static const char heading[] = "plait-result ";
    char bytes[1 << 16];
    do {
        if (!fgets(bytes, sizeof bytes, from))
            return false;
    } while (!text_starts_with(bytes, heading));
    SCOPED(drop_file) FILE *to = fopen(path, "we");
    uint64_t left = strtoull(bytes + strlen(heading), NULL, 10);
    while (to && left) {
        size_t size = fread(bytes, 1, MIN(left, sizeof bytes), from);
        left -= size;
        if (!size)
            return error_set(err, "the connection ended early");
        if (fwrite(bytes, 1, size, to) != size)
            break;
    }
    return (to && !ferror(to) && fflush(to) == 0) || error_from_errno(err, "cannot write it");
}

// Fetches the result into `path`. The host removes its copy only once ours has been opened and is complete. A
// signal to the whole group ends ssh too, and the program then gets five seconds before its recording is
// stopped.
static bool fetch(const struct link *link, const struct remote *remote, const char *path, struct result **out,
                  struct error *err)
{
    static const char script[] =
        "pid=$(cat \"$1.pid\" 2>/dev/null); rm -f \"$1.pid\"; if test -n \"$2\"; then "
        "for second in 1 2 3 4 5; do kill -0 $pid && sleep 1; done; \"$3\" control stop --kill \"$1\"; "
        "fi >/dev/null 2>&1; test -f \"$1\" && "
        "echo && echo plait-result $(wc -c <\"$1\") && cat \"$1\" && read -r answer && rm \"$1\"";
    SCOPED(drop_vec) buffer command = {0};
    add_script(&command, script, link, link->is_cut_off ? "stop" : "");
    add_executable(&command, remote);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(err, "cannot talk to ssh");
    fetching_ssh = start_ssh(link, command.at, ends[1], err);
    close(ends[1]);
    FILE *from = fdopen(ends[0], "r");
    bool fetched = fetching_ssh && from && receive(from, path, err) && result_open(path, out, err);
    if (fetched && (*out)->complete)
        send(ends[0], "\n", 1, MSG_NOSIGNAL);
    if (from)
        fclose(from);
    if (wait_for_ssh(fetching_ssh) == SSH_FAILED && !fetched && !*err->message)
        error_set(err, "the connection failed");
    fetching_ssh = 0;
    return fetched;
}

static bool record_there(struct link *link, const struct remote *remote, int *status, struct error *err)
{
    SCOPED(drop_vec) buffer command = {0};
    add_script(&command, "echo $$ >\"$1.pid\" && shift 2 && exec \"$@\"", link, "");
    add_executable(&command, remote);
    buffer_printf(&command, " record -q -o %s", link->result);
    vec_each (word, &remote->options)
        buffer_add_next_shell_word(&command, *word);
    buffer_add_text(&command, " --");
    vec_each (word, remote->command)
        buffer_add_next_shell_word(&command, *word);
    pid_t ssh = start_ssh(link, command.at, -1, err);
    if (ssh)
        *status = wait_for_recording(link, ssh);
    return ssh;
}

static bool masks_secrets(const struct result *result)
{
    SCOPED(drop_vec) buffer count = {0};
    return database_read_meta(result->database, META_SECRETS_MASKED, &count);
}

// `ssh_status` is that of the connection that recorded.
static bool explain_failed_fetch(const struct link *link, int ssh_status, struct error *err)
{
    if (ssh_status == RECORD_NOT_FOUND)
        return error_set(err, "%s lacks the command, or plait itself, which --remote-plait PATH can name",
                         link->host);
    if (!*err->message)
        return error_set(err, "nothing was recorded on %s", link->host);
    return error_prefix(err, "cannot fetch the result %s from %s", link->result, link->host);
}

// How the program ended, as waitpid would say. That is taken from the result if it is there, and else from
// ssh's status.
static int wait_status_of(const struct result *result, const struct remote *remote, int ssh_status)
{
    if (result->signal > 0 && result->signal < NSIG)
        return (int)result->signal;
    if (result->exit_code != RESULT_ABSENT)
        return W_EXITCODE((int)result->exit_code & 0xff, 0);
    if (!interruption || ssh_status != SSH_FAILED)
        return W_EXITCODE(ssh_status, 0);
    return remote->command->count ? interruption : 0; // a signal is the usual end of attaching
}

bool remote_record(const struct remote *remote, const struct record_options *local,
                   struct record_outcome *out, struct error *err)
{
    static const int passed_on[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    SCOPED(link_fini) struct link link = {0};
    SCOPED(output_fini) struct output output = {0};
    SCOPED(drop_result) struct result *result = NULL;
    int status = 0;
    *out = (struct record_outcome){.failure_status = RECORD_FAILED};
    if (!link_init(&link, remote->target, err) || !output_create(local, link.host, &output, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        if (signal(passed_on[i], note_signal) == SIG_IGN) // as under nohup
            signal(passed_on[i], SIG_IGN);
    if (!record_there(&link, remote, &status, err))
        return false;
    // `unclaimed` is the new file, which output_claim then renames to the result's name.
    if (!fetch(&link, remote, output.unclaimed, &result, err)) {
        out->failure_status =
            status == RECORD_CANNOT_RUN || status == RECORD_NOT_FOUND ? status : RECORD_FAILED;
        return explain_failed_fetch(&link, status, err);
    }
    if (!output_claim(&output, err))
        return false;
    if (local->on_written)
        local->on_written(output.path);
    if (!local->keep_secrets && !masks_secrets(result))
        fprintf(stderr,
                "plait: warning: plait on %s is too old to mask secrets. `plait merge` writes a copy of the "
                "result without them.\n",
                link.host);
    if (!result->complete)
        return error_set(err, "the recording on %s did not finish, and its result stays there as %s",
                         link.host, link.result);
    out->wait_status = wait_status_of(result, remote, status);
    return true;
}
