#include "native/symbols/debug_downloads.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "native/symbols/download_log.h"

#define CLIENT_LIBRARY "libdebuginfod.so.1"
// The client library asks once a second whether it should go on.
#define TIME_TO_CANCEL_NS (2 * SECOND)
// With several threads a large file does not hold up the small ones.
enum { MOST_THREADS = 4 };

struct job {
    char *build_id;
    uint32_t id;
    bool is_finished; // the receiver has had it
};

struct debug_downloads {
    debug_download_receiver *receive;
    void *context;
    atomic_bool is_cancelled;

    pthread_mutex_t lock; // guards the rest, and is held while the receiver runs
    pthread_cond_t changed;
    VEC(struct job) jobs;
    size_t next_job;
    pthread_t threads[MOST_THREADS];
    size_t thread_count;
};

// The functions of the client library, whose names all begin with "debuginfod_".
static struct {
    void *(*begin)(void);
    void (*set_user_data)(void *client, void *data);
    void *(*get_user_data)(void *client);
    void (*set_progressfn)(void *client, int (*should_stop)(void *client, long done, long total));
    int (*find_debuginfo)(void *client, const unsigned char *build_id, int size, char **path);
    void (*set_verbose_fd)(void *client, int fd); // NULL before version 0.183
    void (*end)(void *client);
    struct error failure; // its message is empty if all of them were found
} debuginfod;

static void *find_function(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        error_set(&debuginfod.failure, CLIENT_LIBRARY " is too old to have %s", name);
    return function;
}

static void load_client_library(void)
{
    void *library = dlopen(CLIENT_LIBRARY, RTLD_NOW);
    if (!library) {
        error_set(&debuginfod.failure, "its client library is not installed, or cannot be loaded (%s)",
                  dlerror());
        return;
    }
    debuginfod.begin = find_function(library, "debuginfod_begin");
    debuginfod.set_user_data = find_function(library, "debuginfod_set_user_data");
    debuginfod.get_user_data = find_function(library, "debuginfod_get_user_data");
    debuginfod.set_progressfn = find_function(library, "debuginfod_set_progressfn");
    debuginfod.find_debuginfo = find_function(library, "debuginfod_find_debuginfo");
    debuginfod.set_verbose_fd = dlsym(library, "debuginfod_set_verbose_fd");
    debuginfod.end = find_function(library, "debuginfod_end");
}

static int should_stop(void *client, long done, long total)
{
    (void)done, (void)total;
    const struct debug_downloads *downloads = debuginfod.get_user_data(client);
    return downloads->is_cancelled;
}

// Returns NULL on failure.
static void *new_client(struct debug_downloads *downloads, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_client_library);
    *err = debuginfod.failure;
    if (*err->message)
        return NULL;
    void *client = debuginfod.begin();
    if (!client) {
        error_set(err, "its client library cannot start");
        return NULL;
    }
    debuginfod.set_user_data(client, downloads);
    debuginfod.set_progressfn(client, should_stop);
    return client;
}

// Returns a descriptor, or a negative errno. `log` gets what the client library has to say, if that can be
// had.
static int ask_servers(void *client, const char *build_id, char **path, buffer *log)
{
    enum { LONGEST_LOG = 1 << 20 };
    SCOPED(drop_fd) int log_fd = debuginfod.set_verbose_fd ? memfd_create("debuginfod", MFD_CLOEXEC) : -1;
    if (log_fd >= 0)
        debuginfod.set_verbose_fd(client, log_fd);
    // A size of 0 says that the build id is text.
    int fd = debuginfod.find_debuginfo(client, (const unsigned char *)build_id, 0, path);
    if (log_fd < 0)
        return fd;
    debuginfod.set_verbose_fd(client, -1);
    SCOPED(drop_memory) char *log_path = alloc_printf("/proc/self/fd/%d", log_fd);
    if (buffer_add_file(log, log_path, LONGEST_LOG) && getenv("DEBUGINFOD_VERBOSE"))
        fputs(buffer_text(log), stderr);
    return fd;
}

// Returns NULL if no server has the file, and on failure.
static struct image *download_file(void *client, const char *build_id, struct error *err)
{
    SCOPED(drop_memory) char *path = NULL;
    SCOPED(drop_vec) buffer log = {0};
    SCOPED(drop_fd) int fd = ask_servers(client, build_id, &path, &log);
    if (fd < 0) {
        if (fd != -ENOENT)
            error_set(err, "%s", strerror(fd == -ETIME ? ETIMEDOUT : -fd));
        else if (download_log_find_failure(buffer_text(&log), err))
            download_log_forget_miss(log.at, build_id);
        return NULL;
    }
    SCOPED(drop_image) struct image *file = image_open(path);
    if (file && strcmp(file->build_id, build_id) == 0)
        return MOVE(file);
    error_set(err, "%s is damaged, or of another build", path);
    return NULL;
}

// The section has the supplement's path, and after that its build id. Fails if there is none.
static bool find_id_of_supplement(const struct image *file, buffer *out)
{
    Elf_Scn *section = image_section(file, ".gnu_debugaltlink");
    const Elf_Data *link = section ? elf_getdata(section, NULL) : NULL;
    if (!link || !link->d_buf)
        return false;
    const unsigned char *bytes = link->d_buf;
    size_t start = strnlen(link->d_buf, link->d_size) + 1;
    for (size_t i = start; i < link->d_size && out->count < sizeof file->build_id - 1; i++)
        buffer_printf(out, "%02x", bytes[i]);
    return out->count > 0;
}

static void download_files(void *client, const char *build_id, struct debug_download *out)
{
    SCOPED(drop_vec) buffer supplement_id = {0};
    out->file = download_file(client, build_id, &out->failure);
    if (out->file && find_id_of_supplement(out->file, &supplement_id))
        out->supplement = download_file(client, supplement_id.at, &out->failure);
}

// The lock must be held.
static void finish_job(struct debug_downloads *downloads, struct job *job, struct debug_download *download)
{
    if (job->is_finished) {
        image_free(download->file);
        image_free(download->supplement);
        return;
    }
    job->is_finished = true;
    download->id = job->id;
    downloads->receive(downloads->context, download);
}

// Waits for a job, and returns its build id. NULL once the downloads are cancelled.
static const char *take_job(struct debug_downloads *downloads, size_t *index)
{
    pthread_mutex_lock(&downloads->lock);
    while (!downloads->is_cancelled && downloads->next_job == downloads->jobs.count)
        pthread_cond_wait(&downloads->changed, &downloads->lock);
    const char *build_id = NULL;
    if (!downloads->is_cancelled) {
        *index = downloads->next_job++;
        build_id = downloads->jobs.at[*index].build_id;
    }
    pthread_mutex_unlock(&downloads->lock);
    return build_id;
}

static void *download_until_cancelled(void *context)
{
    struct debug_downloads *downloads = context;
    struct error why_no_client;
    void *client = new_client(downloads, &why_no_client);
    size_t index = 0;
    for (const char *id = take_job(downloads, &index); id; id = take_job(downloads, &index)) {
        struct debug_download download = {0};
        if (client)
            download_files(client, id, &download);
        else
            download.failure = why_no_client;
        pthread_mutex_lock(&downloads->lock);
        finish_job(downloads, &downloads->jobs.at[index], &download);
        pthread_mutex_unlock(&downloads->lock);
    }
    if (client)
        debuginfod.end(client);
    return NULL;
}

struct debug_downloads *debug_downloads_new(debug_download_receiver *receive, void *context)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")])
        return NULL;
    struct debug_downloads *downloads = NEW(struct debug_downloads);
    downloads->receive = receive;
    downloads->context = context;
    pthread_mutex_init(&downloads->lock, NULL);
    pthread_cond_init(&downloads->changed, NULL);
    return downloads;
}

static void add_thread_if_room(struct debug_downloads *downloads)
{
    if (downloads->is_cancelled || downloads->thread_count == MOST_THREADS)
        return;
    pthread_t *thread = &downloads->threads[downloads->thread_count];
    if (pthread_create(thread, NULL, download_until_cancelled, downloads) == 0)
        downloads->thread_count++;
}

void debug_downloads_add(struct debug_downloads *downloads, const char *build_id, uint32_t id)
{
    pthread_mutex_lock(&downloads->lock);
    add_thread_if_room(downloads);
    if (downloads->is_cancelled || !downloads->thread_count) {
        struct debug_download refused = {.id = id, .was_cancelled = downloads->is_cancelled};
        if (!refused.was_cancelled)
            error_set(&refused.failure, "plait cannot start a thread");
        downloads->receive(downloads->context, &refused);
    } else {
        vec_push(&downloads->jobs, {.build_id = alloc_text(build_id), .id = id});
        pthread_cond_signal(&downloads->changed);
    }
    pthread_mutex_unlock(&downloads->lock);
}

void debug_downloads_cancel(struct debug_downloads *downloads)
{
    pthread_mutex_lock(&downloads->lock);
    downloads->is_cancelled = true;
    vec_each (job, &downloads->jobs)
        finish_job(downloads, job, &(struct debug_download){.was_cancelled = true});
    pthread_cond_broadcast(&downloads->changed);
    pthread_mutex_unlock(&downloads->lock);
}

void debug_downloads_free(struct debug_downloads *downloads)
{
    if (!downloads)
        return;
    struct timespec deadline = clock_timespec(clock_read_ns(CLOCK_REALTIME) + TIME_TO_CANCEL_NS);
    bool have_all_ended = true;
    for (size_t i = 0; i < downloads->thread_count; i++)
        have_all_ended &= pthread_timedjoin_np(downloads->threads[i], NULL, &deadline) == 0;
    // Nothing can interrupt the look-up of a host's name. A thread that is stuck there keeps this memory.
    if (!have_all_ended)
        return;
    vec_each (job, &downloads->jobs)
        free(job->build_id);
    vec_fini(&downloads->jobs);
    free(downloads);
}
