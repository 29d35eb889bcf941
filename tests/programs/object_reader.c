// Starts a Python program that ends in inspected.ready(), reads it from outside with common/cpython, and
// prints a line of JSON for each thing that it finds. Usage: object_reader plain|gil|mangled COMMAND...
#include <dirent.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "common/cpython/gil_place.h"
#include "common/cpython/line_table.h"
#include "common/cpython/tasks.h"
#include "common/cpython/thread_name.h"
#include "common/cpython/threads.h"

enum { CAPACITY = 50 };

static pid_t child;
static struct cpython_runtime runtime;
static uint64_t reads, mangle_one_in;

static bool read_child(struct cpython_memory *memory, enum cpython_trust trust, uint64_t address, void *out,
                       size_t size)
{
    (void)memory, (void)trust;
    reads++;
    if (process_vm_readv(child, &(struct iovec){out, size}, 1, &(struct iovec){(void *)address, size}, 1,
                         0) != (ssize_t)size)
        return false;
    uint64_t chance = hash_word(0, reads);
    if (size && mangle_one_in && chance % mangle_one_in == 0)
        ((unsigned char *)out)[(chance >> 16) % size] ^= (unsigned char)(chance >> 56);
    return true;
}

static struct cpython_memory memory = {read_child};

static uint64_t identify(struct cpython_walk *walk, const struct cpython_code *code)
{
    (void)walk;
    return code->address;
}

static void print_frame(const struct cpython_frame *frame)
{
    struct cpython_code code;
    struct cpython_code_contents contents;
    char name[128] = "";
    uint8_t table[4096];
    if (!cpython_read_code(&runtime, &memory, frame->value, &code) ||
        !cpython_locate_contents(&runtime, &memory, CPYTHON_SHARED, &code, &contents) ||
        contents.name.length >= sizeof name || contents.line_table.length > sizeof table ||
        !read_child(&memory, CPYTHON_SHARED, contents.name.address, name, contents.name.length) ||
        !read_child(&memory, CPYTHON_SHARED, contents.line_table.address, table, contents.line_table.length))
        return;
    struct cpython_line_table lines = {table, contents.line_table.length, code.first_line, runtime.minor};
    printf("[\"%s\", %d]", strrchr(name, '.') ? strrchr(name, '.') + 1 : name,
           cpython_line_at(&lines, frame->instruction));
}

static void print_task(void *context, const struct cpython_task *task)
{
    const struct cpython_walk *walk = context;
    if (mangle_one_in)
        return;
    printf("{\"task\": %" PRIu64 ", \"awaited\": %" PRIu64
           ", \"name\": \"%s\", \"running\": %d, \"cut\": %d, \"frames\": [",
           task->address, task->awaited, task->name, task->is_running, walk->cut);
    for (size_t i = 0; i < walk->count; i++) {
        fputs(i ? ", " : "", stdout);
        print_frame(&walk->frames[i]);
    }
    puts("]}");
}

static void print_thread(void *context, uint64_t pthread, struct cpython_search search)
{
    (void)context, (void)search;
    char name[32] = "?";
    uint64_t before = reads;
    cpython_thread_name(&runtime, &memory, pthread, name, sizeof name);
    if (!mangle_one_in)
        printf("{\"thread\": %" PRIu64 ", \"name\": \"%s\", \"reads\": %" PRIu64 "}\n", pthread, name,
               reads - before);
}

static void print_all(void)
{
    struct cpython_frame frames[CAPACITY];
    struct cpython_walk walk = {
        .runtime = &runtime, .memory = &memory, .identify = identify, .frames = frames, .capacity = CAPACITY};
    cpython_list_threads(&runtime, &memory, print_thread, NULL);
    cpython_list_tasks(&walk, print_task, &walk);
}

// Whether one thread sleeps on the GIL, and one on another futex.
static bool has_one_sleeper_of_each_kind(void)
{
    char path[300];
    int counts[2] = {0};
    snprintf(path, sizeof path, "/proc/%d/task", child);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        snprintf(path, sizeof path, "/proc/%d/task/%s/syscall", child, entry->d_name);
        FILE *file = *entry->d_name == '.' ? NULL : fopen(path, "r");
        char line[256], *rest;
        if (file && fgets(line, sizeof line, file) && strtol(line, &rest, 10) == SYS_futex)
            counts[cpython_is_gil_address(&runtime, &memory, strtoull(rest, NULL, 16))]++;
        if (file)
            fclose(file);
    }
    closedir(folder);
    return counts[0] == 1 && counts[1] == 1;
}

static FILE *start(char **command)
{
    char names[2048], *end = names;
    for (int i = 0; i < CPYTHON_SYMBOL_COUNT; i++)
        end = stpcpy(stpcpy(end, " "), cpython_symbol_names[i]);
    int ends[2];
    if (setenv("SYMBOLS", names, 1) != 0 || pipe(ends) != 0 || (child = fork()) < 0)
        exit(1);
    if (!child) {
        dup2(ends[1], STDOUT_FILENO);
        execv(command[0], command);
        _exit(1);
    }
    close(ends[1]);
    return fdopen(ends[0], "r");
}

static bool inspect(FILE *from_child, const char *mode)
{
    static char line[1 << 16];
    if (!fgets(line, sizeof line, from_child))
        return false;
    struct cpython_symbols symbols;
    char *rest = line;
    for (int i = 0; i < CPYTHON_SYMBOL_COUNT; i++)
        symbols.address[i] = strtoull(rest, &rest, 10);
    fputs(rest, stdout);
    if (cpython_identify(&symbols, &memory, &runtime) != CPYTHON_SUPPORTED)
        return false;
    if (strcmp(mode, "gil") == 0) {
        for (int tries = 0; tries < 3000; tries++, usleep(10000))
            if (has_one_sleeper_of_each_kind())
                return true;
        return false;
    }
    print_all();
    for (mangle_one_in = 10; strcmp(mode, "mangled") == 0 && mangle_one_in < 100; mangle_one_in++)
        print_all();
    return true;
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    FILE *from_child = start(arguments + 2);
    bool succeeded = inspect(from_child, arguments[1]);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    fclose(from_child);
    return !succeeded;
}
