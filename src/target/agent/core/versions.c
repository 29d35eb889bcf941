#include "target/agent/core/versions.h"

#include "target/agent/core/imports.h"
#include "target/agent/core/libc.h"
#include "target/agent/core/loaded.h"
#include "target/agent/core/name_clash.h"

EXPORT_IF_PRESENT(epoll_pwait2);
EXPORT_IF_PRESENT(execveat);
EXPORT_IF_PRESENT(pthread_clockjoin_np);
EXPORT_IF_PRESENT(pthread_cond_clockwait);
EXPORT_IF_PRESENT(pthread_mutex_clocklock);
EXPORT_IF_PRESENT(pthread_rwlock_clockrdlock);
EXPORT_IF_PRESENT(pthread_rwlock_clockwrlock);
EXPORT_IF_PRESENT(sem_clockwait);

// glibc has exported the first of these two families since 2.33, and in some versions hides the second.
EXPORT_IF_PRESENT(stat);
EXPORT_IF_PRESENT(stat64);
EXPORT_IF_PRESENT(lstat);
EXPORT_IF_PRESENT(lstat64);
EXPORT_IF_PRESENT(fstat);
EXPORT_IF_PRESENT(fstat64);
EXPORT_IF_PRESENT(fstatat);
EXPORT_IF_PRESENT(fstatat64);
EXPORT_IF_PRESENT(__xstat);
EXPORT_IF_PRESENT(__xstat64);
EXPORT_IF_PRESENT(__lxstat);
EXPORT_IF_PRESENT(__lxstat64);
EXPORT_IF_PRESENT(__fxstat);
EXPORT_IF_PRESENT(__fxstat64);
EXPORT_IF_PRESENT(__fxstatat);
EXPORT_IF_PRESENT(__fxstatat64);

// These are in librt before glibc 2.34, which not every program has.
EXPORT_IF_PRESENT(mq_receive);
EXPORT_IF_PRESENT(mq_send);
EXPORT_IF_PRESENT(mq_timedreceive);
EXPORT_IF_PRESENT(mq_timedsend);

// A library may have a variable by one of these names, and must not be given a wrapper in its place. Names
// that every program calls, such as read, cannot be a variable's without plait either.
EXPORT_IF_PRESENT(accept);
EXPORT_IF_PRESENT(connect);
EXPORT_IF_PRESENT(creat);
EXPORT_IF_PRESENT(flock);
EXPORT_IF_PRESENT(mkdir);
EXPORT_IF_PRESENT(pause);
EXPORT_IF_PRESENT(poll);
EXPORT_IF_PRESENT(recv);
EXPORT_IF_PRESENT(rename);
EXPORT_IF_PRESENT(rmdir);
EXPORT_IF_PRESENT(select);
EXPORT_IF_PRESENT(send);
EXPORT_IF_PRESENT(sleep);
EXPORT_IF_PRESENT(splice);
EXPORT_IF_PRESENT(sync);
EXPORT_IF_PRESENT(tee);
EXPORT_IF_PRESENT(unlink);

#ifdef __x86_64__
EXPORT_AS(first_posix_spawn, "posix_spawn@" LIBC_FIRST_VERSION);
EXPORT_AS(first_posix_spawnp, "posix_spawnp@" LIBC_FIRST_VERSION);
#endif

enum { MOST_OFFERS = 64 };

// A wrapper that is exported only if libc has the call. `theirs` is the address of the real function, or 0.
static struct offer {
    struct exported wrapper;
    uint64_t theirs;
} offers[MOST_OFFERS];
static size_t offer_count;

// An export is "withheld" if it has a hidden symbol version, to which the loader binds no ordinary reference.
static void note_if_withheld(const struct exported *wrapper)
{
    if (wrapper->is_withheld && offer_count < MOST_OFFERS)
        offers[offer_count++].wrapper = *wrapper;
}

static int list_withheld(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (loaded_is_agent(object->dlpi_phdr))
        imports_each_export(object, note_if_withheld);
    return false;
}

static void rebind(void *unused, const struct import *import)
{
    (void)unused;
    for (const struct offer *offer = offers; offer < offers + offer_count; offer++)
        if (offer->theirs && *import->word == offer->theirs && strcmp(import->name, offer->wrapper.name) == 0)
            imports_replace(import->word, import->is_protected, offer->theirs, offer->wrapper.address);
}

static int rebind_object(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    imports_each(object, rebind, NULL);
    return false;
}

void versions_offer_present(void)
{
    dl_iterate_phdr(list_withheld, NULL);
    for (struct offer *offer = offers; offer < offers + offer_count; offer++) {
        const void *theirs = libc_find_next(offer->wrapper.name, NULL);
        if (!theirs || name_clash_is_variable(theirs))
            continue;
        offer->theirs = (uint64_t)theirs;
        imports_remove_version(&offer->wrapper);
    }
    libc_forget_failure();
    // The loader has already bound the objects that came with the program to libc, so their GOTs are patched.
    dl_iterate_phdr(rebind_object, NULL);
}
