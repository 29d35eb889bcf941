#include "launch/program.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/system_call.h"
#include "launch/setting.h"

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

// These runtimes exit unless they are the first library, or wrap the same calls as the agent.
static bool names_a_sanitizer(const char *libraries)
{
    return libraries && (strstr(libraries, "libasan.") || strstr(libraries, "libtsan.") ||
                         strstr(libraries, "libhwasan.") || strstr(libraries, "libclang_rt."));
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

static bool needs_a_sanitizer(int fd, const Elf64_Ehdr *header)
{
    Elf64_Phdr dynamic, load;
    Elf64_Dyn entry = {0};
    if (!find_segment(fd, header, PT_DYNAMIC, 0, &dynamic))
        return false;
    for (uint64_t i = 0; entry.d_tag != DT_STRTAB; i++)
        if (i > MOST_NEEDED || !read_at(fd, &entry, sizeof entry, dynamic.p_offset + i * sizeof entry) ||
            entry.d_tag == DT_NULL)
            return false;
    if (!find_segment(fd, header, PT_LOAD, entry.d_un.d_ptr, &load))
        return false;
    uint64_t strings = entry.d_un.d_ptr - load.p_vaddr + load.p_offset;
    for (uint64_t i = 0;
         i < MOST_NEEDED && read_at(fd, &entry, sizeof entry, dynamic.p_offset + i * sizeof entry) &&
         entry.d_tag != DT_NULL;
         i++) {
        char name[64] = "";
        if (entry.d_tag == DT_NEEDED)
            read_text_at(fd, name, sizeof name, strings + entry.d_un.d_val);
        if (names_a_sanitizer(name))
            return true;
    }
    return false;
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
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_mode & S_ISUID ||
        (status.st_mode & S_ISGID && status.st_mode & S_IXGRP) ||
        fgetxattr(fd, "security.capability", NULL, 0) > 0 || getuid() != geteuid() || getgid() != getegid())
        return LAUNCH_PRIVILEGED;
    return needs_a_sanitizer(fd, &header) ? LAUNCH_SANITIZED : LAUNCH_CLEAR;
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
    const char *folder = strchr(command, '/') ? "" : search_path ? search_path : "/bin:/usr/bin";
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
