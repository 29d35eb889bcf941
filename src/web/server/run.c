#include "web/server/run.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "output/report/json.h"
#include "record/session/control.h"

enum { KEPT_OUTPUT = 64 << 10, POLL_MS = 50, UNTIL_KILL_MS = 5000 };
enum state { IDLE, RECORDING, PAUSED, STOPPING, FINISHED, STATE_COUNT };

struct run {
    pthread_mutex_t lock;
    pthread_t watcher; // reads the output, and waits for the recording's end
    enum state state;
    struct configuration configuration;
    pid_t pid; // not reaped before the state is FINISHED
    int output_fd, wait_status;
    int64_t start_ns, end_ns;
    buffer output;
};

struct run *run_new(void)
{
    struct run *run = NEW(struct run);
    pthread_mutex_init(&run->lock, NULL);
    return run;
}

static bool is_under_way(const struct run *run)
{
    return run->state != IDLE && run->state != FINISHED;
}

// Keeps the end of the output, with spaces for its NUL bytes.
static void take_output(struct run *run)
{
    char bytes[KEPT_OUTPUT];
    ssize_t size = read(run->output_fd, bytes, sizeof bytes);
    if (size > 0)
        buffer_add(&run->output, bytes, (size_t)size);
    for (size_t i = run->output.count - (size_t)MAX(size, 0); i < run->output.count; i++)
        if (!run->output.at[i])
            run->output.at[i] = ' ';
    if (run->output.count > 2 * KEPT_OUTPUT) {
        size_t surplus = run->output.count - KEPT_OUTPUT;
        vec_drop_first(&run->output, surplus);
        run->output.at[run->output.count] = '\0';
    }
}

// Collects the output until `plait record` exits. It cannot wait for the pipe to close, since a child of the
// program may keep that open.
static void *watch(void *context)
{
    struct run *run = context;
    for (bool has_ended = false; !has_ended;) {
        struct pollfd output = {run->output_fd, POLLIN, 0};
        if (poll(&output, 1, POLL_MS) == 1 &&
            !(output.revents & POLLIN)) // it is closed, so poll no longer waits
            usleep(POLL_MS * 1000 / 5);
        pthread_mutex_lock(&run->lock);
        has_ended = waitpid(run->pid, &run->wait_status, WNOHANG) != 0;
        take_output(run);
        run->end_ns = clock_now_ns();
        if (has_ended)
            run->state = FINISHED;
        pthread_mutex_unlock(&run->lock);
    }
    close(run->output_fd);
    return NULL;
}

// Returns 0 or an errno. The program gets the signals that a shell would give it.
static int spawn(const struct configuration *configuration, int output_fd, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&actions, configuration->folder);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    int failure = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, configuration->words.at, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static bool start(struct run *run, const request_parameters *parameters, struct error *err)
{
    if (is_under_way(run))
        return error_set(err, "a recording is under way; stop it first");
    if (run->state == FINISHED)
        pthread_join(run->watcher, NULL);
    run->state = IDLE;
    vec_fini(&run->output);
    configuration_fini(&run->configuration);
    int ends[2];
    if (!configuration_parse(&run->configuration, parameters, err))
        return false;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno(err, "cannot make a pipe");
    run->output_fd = ends[0];
    fcntl(run->output_fd, F_SETFL, O_NONBLOCK);
    run->start_ns = clock_now_ns();
    run->end_ns = run->start_ns;
    int failure = spawn(&run->configuration, ends[1], &run->pid);
    close(ends[1]);
    if (!failure) {
        failure = pthread_create(&run->watcher, NULL, watch, run);
        if (failure) {
            killpg(run->pid, SIGKILL);
            waitpid(run->pid, NULL, 0);
        }
    }
    if (failure) {
        close(ends[0]);
        return error_set(err, "cannot start the recording: %s", strerror(failure));
    }
    run->state = RECORDING;
    return true;
}

bool run_start(struct run *run, const request_parameters *parameters, struct error *err)
{
    pthread_mutex_lock(&run->lock);
    bool started = start(run, parameters, err);
    pthread_mutex_unlock(&run->lock);
    return started;
}

// Asks the `plait record` that is writing `result` to pause or resume. The lock is not held meanwhile, since
// the answer takes a moment, and the watcher needs the lock to keep reading the output.
static bool set_paused(struct run *run, const char *result, bool paused, struct error *err)
{
    struct control_answer answer;
    if (!control_ask_about(result,
                           &(struct control_request){.action = paused ? CONTROL_PAUSE : CONTROL_RESUME},
                           &answer, err))
        return false;
    pthread_mutex_lock(&run->lock);
    if (run->state == RECORDING || run->state == PAUSED)
        run->state = paused ? PAUSED : RECORDING;
    pthread_mutex_unlock(&run->lock);
    return true;
}

bool run_steer(struct run *run, const char *action, struct error *err)
{
    bool stops = strcmp(action, "stop") == 0;
    pthread_mutex_lock(&run->lock);
    SCOPED(drop_memory) char *result = is_under_way(run) ? alloc_text(run->configuration.result) : NULL;
    bool is_remote = run->configuration.is_remote;
    if (result && stops) {
        killpg(run->pid, run->state == STOPPING ? SIGKILL : SIGTERM);
        run->state = STOPPING;
    }
    pthread_mutex_unlock(&run->lock);
    if (!result)
        return error_set(err, "no recording is under way");
    if (is_remote && !stops)
        return error_set(err, "a recording on another host cannot be paused from here");
    return stops || set_paused(run, result, strcmp(action, "pause") == 0, err);
}

void run_describe(struct run *run, buffer *out)
{
    static const char *const names[STATE_COUNT] = {"idle", "recording", "paused", "stopping", "finished"};
    pthread_mutex_lock(&run->lock);
    struct json *json = &(struct json){.out = out};
    json_begin_object(json);
    json_string(json_key(json, "state"), names[run->state]);
    if (run->state != IDLE) {
        SCOPED(drop_vec) buffer line = {0};
        configuration_add_command_line(&run->configuration, &line);
        json_string(json_key(json, "command_line"), line.at);
        json_string(json_key(json, "result"), run->configuration.result);
        json_bool(json_key(json, "has_result"), access(run->configuration.result, F_OK) == 0);
        json_seconds(json_key(json, "elapsed_s"), run->end_ns - run->start_ns);
        json_string(json_key(json, "output"), buffer_text(&run->output));
        json_integer(json_key(json, "status"), WIFSIGNALED(run->wait_status) ? -WTERMSIG(run->wait_status)
                                                                             : WEXITSTATUS(run->wait_status));
    }
    json_end(json);
    pthread_mutex_unlock(&run->lock);
}

void run_free(struct run *run)
{
    pthread_mutex_lock(&run->lock);
    bool has_watcher = run->state != IDLE;
    pthread_mutex_unlock(&run->lock);
    for (int waited_ms = 0; has_watcher; waited_ms += POLL_MS) {
        pthread_mutex_lock(&run->lock);
        bool has_ended = run->state == FINISHED;
        if (!has_ended && waited_ms % UNTIL_KILL_MS == 0)
            killpg(run->pid, waited_ms ? SIGKILL : SIGTERM);
        pthread_mutex_unlock(&run->lock);
        if (has_ended) {
            pthread_join(run->watcher, NULL);
            break;
        }
        usleep(POLL_MS * 1000);
    }
    configuration_fini(&run->configuration);
    vec_fini(&run->output);
    free(run);
}
