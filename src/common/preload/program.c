#include "common/preload/program.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/arch/arch.h"
#include "common/base/system_call.h"
#include "common/preload/setting.h"

enum { MOST_SCRIPTS = 5, MOST_NEEDED = 4096 };

static bool read_at(int fd, void *out, size_t size, uint64_t offset)
{
    return SYSTEM_CALL(SYS_pread64, fd, out, size, offset) == (long)size;
}

static void read_text_at(int fd, char *out, size_t room, uint64_t offset)
{
    long size = SYSTEM_CALL(SYS_pread64, fd, out, room - 1, offset);
    out[size > 0 ? size : 0] = '\0';
}

// The sanitizers' runtimes exit unless they are the first library, or wrap the same calls as the agent.
static bool names_a_sanitizer(const char *libraries)
{
    static const char *const runtimes[] = {"libasan.",   "libtsan.",     "liblsan.",
                                           "libhwasan.", "libclang_rt.", NULL};
    for (const char *const *runtime = runtimes; libraries && *runtime; runtime++)
        if (strstr(libraries, *runtime))
            return true;
    return false;
}

// Finds the segment of a type; with `address`, the one that holds it.
static bool find_segment(int fd, const Elf64_Ehdr *header, uint32_t type, uint64_t address, Elf64_Phdr *out)
{
    for (uint64_t i = 0;
         i < header->e_phnum && read_at(fd, out, sizeof *out, header->e_phoff + i * sizeof *out); i++)
        if (out->p_type == type && (!address || address - out->p_vaddr < out->p_filesz))
            return true;
    return false;
}

// Where the tables of dynamic linking are in the file; 0 for one that is absent.
struct tables {
    uint64_t entries, strings, symbols, hashes;
};

static bool read_entry(int fd, const struct tables *tables, uint64_t index, Elf64_Dyn *out)
{
    return index < MOST_NEEDED && read_at(fd, out, sizeof *out, tables->entries + index * sizeof *out) &&
           out->d_tag != DT_NULL;
}

static uint64_t offset_of(int fd, const Elf64_Ehdr *header, uint64_t address)
{
    Elf64_Phdr load;
    return find_segment(fd, header, PT_LOAD, address, &load) ? address - load.p_vaddr + load.p_offset : 0;
}

static bool find_tables(int fd, const Elf64_Ehdr *header, struct tables *out)
{
    Elf64_Phdr dynamic;
    if (!find_segment(fd, header, PT_DYNAMIC, 0, &dynamic))
        return false;
    *out = (struct tables){.entries = dynamic.p_offset};
    Elf64_Dyn entry;
    for (uint64_t i = 0; !(out->strings && out->symbols && out->hashes) && read_entry(fd, out, i, &entry);
         i++) {
        if (entry.d_tag == DT_STRTAB)
            out->strings = offset_of(fd, header, entry.d_un.d_ptr);
        if (entry.d_tag == DT_SYMTAB)
            out->symbols = offset_of(fd, header, entry.d_un.d_ptr);
        if (entry.d_tag == DT_GNU_HASH)
            out->hashes = offset_of(fd, header, entry.d_un.d_ptr);
    }
    return out->strings;
}

static bool needs_a_sanitizer(int fd, const struct tables *tables)
{
    Elf64_Dyn entry;
    for (uint64_t i = 0; read_entry(fd, tables, i, &entry); i++) {
        char name[64] = "";
        if (entry.d_tag == DT_NEEDED)
            read_text_at(fd, name, sizeof name, tables->strings + entry.d_un.d_val);
        if (names_a_sanitizer(name))
            return true;
    }
    return false;
}

// Looks the name up as the loader does, in the GNU hash table.
static bool exports(int fd, const struct tables *tables, const char *name)
{
    struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    } table;
    if (!tables->hashes || !read_at(fd, &table, sizeof table, tables->hashes) || !table.bucket_count)
        return false;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    uint64_t buckets = tables->hashes + sizeof table + table.filter_words * sizeof(uint64_t);
    uint64_t chains = buckets + table.bucket_count * sizeof(uint32_t);
    uint32_t index;
    if (!read_at(fd, &index, sizeof index, buckets + hash % table.bucket_count * sizeof index) || !index)
        return false;
    // The lowest bit of a hash in the chain marks its end.
    for (uint32_t chain_hash = 0; !(chain_hash & 1); index++) {
        if (!read_at(fd, &chain_hash, sizeof chain_hash,
                     chains + (index - table.first_symbol) * sizeof chain_hash))
            return false;
        Elf64_Sym symbol;
        if ((chain_hash | 1) != (hash | 1) ||
            !read_at(fd, &symbol, sizeof symbol, tables->symbols + index * sizeof symbol))
            continue;
        char symbol_name[32];
        read_text_at(fd, symbol_name, sizeof symbol_name, tables->strings + symbol.st_name);
        if (strcmp(symbol_name, name) == 0)
            return symbol.st_shndx != SHN_UNDEF;
    }
    return false;
}

// A sanitizer's runtime that is linked in statically need not export any name of its own. But it replaces all
// of these calls, whereas an allocator replaces only the first.
static bool contains_a_sanitizer(int fd, const struct tables *tables)
{
    return exports(fd, tables, "malloc") && exports(fd, tables, "pthread_create") &&
           exports(fd, tables, "pthread_join");
}

// Whether the loader will run the program in its secure mode, in which it refuses to preload the agent.
static bool is_privileged(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return true;
    bool sets_user = status.st_mode & S_ISUID;
    bool sets_group = status.st_mode & S_ISGID && status.st_mode & S_IXGRP;
    if (sets_user || sets_group || fgetxattr(fd, "security.capability", NULL, 0) > 0)
        return true;
    return getuid() != geteuid() || getgid() != getegid();
}

static enum launch_obstacle obstacle_in_elf(int fd)
{
    Elf64_Ehdr header;
    if (!read_at(fd, &header, sizeof header, 0) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != ARCH_ELF_MACHINE)
        return LAUNCH_OTHER_MACHINE;
    Elf64_Phdr segment;
    if (!find_segment(fd, &header, PT_INTERP, 0, &segment))
        return LAUNCH_STATIC;
    char loader[256];
    read_text_at(fd, loader, sizeof loader, segment.p_offset);
    if (!strstr(loader, "/ld-linux") && !strstr(loader, "/ld.so") && !strstr(loader, "/ld-2."))
        return LAUNCH_OTHER_LIBC;
    if (is_privileged(fd))
        return LAUNCH_PRIVILEGED;
    struct tables tables;
    bool is_sanitized = find_tables(fd, &header, &tables) &&
                        (needs_a_sanitizer(fd, &tables) || contains_a_sanitizer(fd, &tables));
    return is_sanitized ? LAUNCH_SANITIZED : LAUNCH_CLEAR;
}

static bool is_executable_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static enum launch_obstacle obstacle_in_file(const char *path)
{
    char start[256];
    for (int scripts = 0; scripts < MOST_SCRIPTS && is_executable_file(path); scripts++) {
        // System calls, because libc's open, read and close are cancellation points and exec is not.
        int fd = (int)SYSTEM_CALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return LAUNCH_UNREADABLE;
        read_text_at(fd, start, sizeof start, 0);
        enum launch_obstacle obstacle =
            strncmp(start, ELFMAG, SELFMAG) == 0 ? obstacle_in_elf(fd) : LAUNCH_CLEAR;
        SYSTEM_CALL(SYS_close, fd);
        if (strncmp(start, "#!", 2) != 0)
            return obstacle;
        char *interpreter = start + 2 + strspn(start + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        path = interpreter;
    }
    return LAUNCH_MISSING;
}

enum launch_obstacle launch_find_obstacle(const char *path, char *const *environment, const char *agent_path)
{
    enum launch_obstacle obstacle = obstacle_in_file(path);
    if (obstacle != LAUNCH_CLEAR)
        return obstacle;
    if (names_a_sanitizer(launch_variable(environment, "LD_PRELOAD")))
        return LAUNCH_SANITIZED;
    return access(agent_path, R_OK) == 0 ? LAUNCH_CLEAR : LAUNCH_AGENT_UNREADABLE;
}

const char *launch_obstacle_text(enum launch_obstacle obstacle)
{
    switch (obstacle) {
    case LAUNCH_STATIC:
        return "it is statically linked";
    case LAUNCH_PRIVILEGED:
        return "it is setuid or otherwise privileged";
    case LAUNCH_SANITIZED:
        return "it runs under a sanitizer such as ASan";
    case LAUNCH_OTHER_MACHINE:
        return "it is not a 64-bit " ARCH_NAME " program";
    case LAUNCH_OTHER_LIBC:
        return "it does not use glibc";
    case LAUNCH_AGENT_UNREADABLE:
        return "it cannot read plait's agent library";
    default:
        return "its file cannot be read";
    }
}

bool launch_search(const char *command, const char *search_path, char out[PATH_MAX])
{
    size_t length = strlen(command);
    const char *folder = search_path ? search_path : "/bin:/usr/bin";
    if (strchr(command, '/'))
        folder = "";
    for (;; folder++) {
        size_t folder_length = strcspn(folder, ":");
        if (folder_length + length + 2 <= PATH_MAX) {
            char *end = mempcpy(out, folder, folder_length);
            if (folder_length)
                *end++ = '/';
            memcpy(end, command, length + 1);
            if (is_executable_file(out))
                return true;
        }
        folder += folder_length;
        if (!*folder)
            return false;
    }
}
