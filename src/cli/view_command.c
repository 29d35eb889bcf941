// `plait view`: serves the viewer over HTTP until it is interrupted, and opens a browser on it. The viewer is
// a web page that shows results (recorded profiles), and can start new recordings.
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>

#include "cli/command.h"
#include "cli/reading.h"
#include "common/base/alloc.h"
#include "common/base/units.h"
#include "web/server/server.h"

enum { PORT, HOST, NO_BROWSER, READ_ONLY, ALLOW_RECORDING, USER_CODE };

static const struct option options[] = {
    {"--port", NULL, "N", "Listen on this port; by default any that is free", PORT},
    {"--host", NULL, "HOST", "Listen on this address; by default 127.0.0.1, for this machine only", HOST},
    {"--no-browser", NULL, NULL, "Only print the address", NO_BROWSER},
    {"--read-only", NULL, NULL, "Show only the results named, and start no programs", READ_ONLY},
    {"--allow-recording", NULL, NULL, "Let the page start programs even if other machines can reach --host",
     ALLOW_RECORDING},
    {"--user-code", NULL, "PATTERN", USER_CODE_HELP, USER_CODE},
    {0},
};

struct settings {
    const char *host;
    int64_t port;
    bool no_browser, read_only, allows_recording;
    text_vec user_code;
};

static void settings_fini(struct settings *settings)
{
    vec_fini(&settings->user_code);
}

static bool parse(const struct call *call, struct settings *settings, struct error *err)
{
    vec_each (given, &call->options) {
        int id = given->option->id;
        if (id == PORT && !units_parse_count(given->value, "--port", 0, &settings->port, err))
            return false;
        if (id == USER_CODE && !reading_add_user_code(&settings->user_code, given->value, err))
            return false;
        if (id == HOST)
            settings->host = given->value;
        settings->no_browser |= id == NO_BROWSER;
        settings->read_only |= id == READ_ONLY;
        settings->allows_recording |= id == ALLOW_RECORDING;
    }
    if (settings->read_only && settings->allows_recording)
        return error_wrong_call(err, "--read-only and --allow-recording exclude each other");
    return settings->port <= UINT16_MAX || error_wrong_call(err, "--port must be at most %d", UINT16_MAX);
}

static void drop_temporary(char **path)
{
    if (*path)
        unlink(*path);
    free(*path);
}

// Other users can read a command line, so the browser is given a private file that redirects to the address,
// which has the secret token in it. Returns its path, for the caller to remove, or NULL.
static char *open_browser(const char *url)
{
    const char *browser = getenv("BROWSER"), *folder = getenv("XDG_RUNTIME_DIR");
    if (!(browser && *browser) && !getenv("DISPLAY") && !getenv("WAYLAND_DISPLAY"))
        return NULL;
    SCOPED(drop_memory)
    char *path = alloc_printf("%s/plait-XXXXXX.html", folder && *folder ? folder : "/tmp");
    SCOPED(drop_fd) int fd = mkostemps(path, (int)strlen(".html"), O_CLOEXEC);
    if (fd < 0)
        return NULL;
    dprintf(fd,
            "<!doctype html><meta http-equiv=\"refresh\" content=\"0; url=%s\"><a href=\"%s\">plait</a>\n",
            url, url);

    char *const words[] = {(char *)(browser && *browser ? browser : "xdg-open"), path, NULL};
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &none);
    if (posix_spawnp(&(pid_t){0}, words[0], NULL, &attributes, words, environ) != 0)
        fputs("plait: found no browser; open that address in one\n", stderr);
    posix_spawnattr_destroy(&attributes);
    return MOVE(path);
}

// NULL if the page may record. The guard, which checks requests, knows if the address is a loopback one.
static const char *why_read_only(const struct settings *settings, const struct guard *guard)
{
    if (settings->read_only)
        return "This viewer was started with --read-only, so it starts no programs.";
    if (!guard->is_loopback && !settings->allows_recording)
        return "Other machines can reach this viewer, so it starts no programs. --allow-recording would let "
               "it.";
    return NULL;
}

// With `needs_one`, the newest result here stands in if none is named.
static bool find_results(const struct call *call, bool needs_one, struct interner *texts, text_vec *out,
                         struct error *err)
{
    for (size_t i = 0; i < MAX(call->operands.count, needs_one); i++) {
        SCOPED(drop_memory) char *path = NULL;
        SCOPED(drop_database) sqlite3 *database = NULL;
        if (!reading_find(call->operands.count ? call->operands.at[i] : NULL, &path, err))
            return false;
        if (!database_open_to_peek(path, &database, err))
            return error_prefix(err, "cannot read %s", path);
        vec_push(out, intern_text(texts, path));
    }
    return true;
}

static bool serve(const struct call *call, struct error *err)
{
    SCOPED(settings_fini) struct settings settings = {.host = "127.0.0.1"};
    SCOPED(interner_fini) struct interner texts = {0};
    SCOPED(drop_vec) text_vec paths = {0};
    SCOPED(server_fini) struct server server = {.listener = -1};
    if (!parse(call, &settings, err) || !server_listen(&server, settings.host, (uint16_t)settings.port, err))
        return false;
    const char *read_only_because = why_read_only(&settings, &server.guard);
    bool can_record = read_only_because == NULL;
    if (!can_record && !settings.read_only)
        fprintf(stderr, "plait: %s\n", read_only_because);
    if (!find_results(call, !can_record, &texts, &paths, err))
        return false;

    // Each answer needs about as much memory as the last, and faulting in fresh pages takes longer than the
    // answer itself. So malloc is told to keep what is freed.
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 128 << 20);
    mallopt(M_ARENA_MAX, 2);

    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    signal(SIGCHLD, SIG_DFL);
    server.site = (struct site){result_list_new(&paths, can_record, &settings.user_code),
                                can_record ? run_new() : NULL, read_only_because};
    if (!server_start(&server, err))
        return false;
    puts(server.url);
    fflush(stdout);
    if (!server.guard.is_loopback)
        fprintf(stderr, "plait: this is plain HTTP, and whoever has that address can %s\n",
                can_record ? "run programs as you" : "read the results");
    fputs("plait: Ctrl-C ends the viewer\n", stderr);
    SCOPED(drop_temporary)
    __attribute__((unused)) char *page = settings.no_browser ? NULL : open_browser(server.url);
    result_list_prepare(server.site.results);
    sigwait(&endings, &(int){0});
    pthread_sigmask(SIG_UNBLOCK, &endings, NULL); // a second signal then ends plait at once
    return true;
}

static int run(const struct call *call, struct error *err)
{
    return serve(call, err) ? EXIT_SUCCESS : command_failure(err);
}

const struct command view_command = {
    .name = "view",
    .usage = " [RESULT...] [OPTIONS]",
    .summary = "Explore results in a browser, and record new ones",
    .description = "Opens results, by default the newest here, in a browser. The page can also\n"
                   "configure and start a recording, unless other machines can reach it.",
    .examples = "  plait view\n"
                "  plait view train-1.plait train-2.plait --read-only\n"
                "  ssh -L 8765:localhost:8765 gpu-box plait view --port 8765 --no-browser\n",
    .options = (const struct option *const[]){options, NULL},
    .takes_results = true,
    .run = run,
};
