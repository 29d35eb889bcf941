// The build includes this before each file of the agent (plait's library in the profiled program), so that an
// agent built on any system loads with glibc 2.28. The calls below got their present symbols in later
// versions.
#pragma once
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/system_call.h"

long old_strtol(const char *text, char **end, int base) __asm__("strtol");
unsigned long long old_strtoull(const char *text, char **end, int base) __asm__("strtoull");

#undef strtol
#undef strtoull
#define strtol old_strtol
#define strtoull old_strtoull
#define gettid() ((pid_t)SYSTEM_CALL(SYS_gettid))
#define fstatat(folder, path, out, flags) ((int)SYSTEM_CALL(SYS_newfstatat, folder, path, out, flags))
#define stat(path, out) fstatat(AT_FDCWD, path, out, 0)
#define fstat(fd, out) ((int)SYSTEM_CALL(SYS_fstat, fd, out))
