// Wraps C++'s new and delete. Those of the standard library call malloc, but jemalloc, tcmalloc and mimalloc
// bring their own.
//
// If the program starts without any, each library that it loads may have its own, and ours would come before
// them all. So the agent (plait's library in the profiled program) then withdraws these wrappers.
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unwind.h>

#include "common/base/numbers.h"
#include "target/agent/core/libc.h"
#include "target/agent/heap/allocators.h"
#include "target/agent/heap/tracking.h"

// The linker provides this.
extern const char __ehdr_start[] __attribute__((visibility("hidden")));

// Each takes a size or a block, and up to two more words.
typedef void *operation(uint64_t first, uint64_t second, uint64_t third);

// clang-format off
#define NEW_OPERATORS(X) \
    X(_Znwm, allocate) X(_ZnwmRKSt9nothrow_t, allocate) \
    X(_Znam, allocate) X(_ZnamRKSt9nothrow_t, allocate) \
    X(_ZnwmSt11align_val_t, allocate_aligned) X(_ZnwmSt11align_val_tRKSt9nothrow_t, allocate_aligned) \
    X(_ZnamSt11align_val_t, allocate_aligned) X(_ZnamSt11align_val_tRKSt9nothrow_t, allocate_aligned)
#define DELETE_OPERATORS(X) \
    X(_ZdlPv, release) X(_ZdlPvm, release) X(_ZdlPvRKSt9nothrow_t, release) \
    X(_ZdaPv, release) X(_ZdaPvm, release) X(_ZdaPvRKSt9nothrow_t, release) \
    X(_ZdlPvSt11align_val_t, release) X(_ZdlPvmSt11align_val_t, release) \
    X(_ZdaPvSt11align_val_t, release) X(_ZdaPvmSt11align_val_t, release) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, release) X(_ZdaPvSt11align_val_tRKSt9nothrow_t, release)
// clang-format on

// These three stand in for the real operators, for a library that was bound to a wrapper before its
// withdrawal.
static void *allocate(uint64_t size, uint64_t second, uint64_t third)
{
    (void)second, (void)third;
    return malloc(MAX(size, 1));
}

static void *allocate_aligned(uint64_t size, uint64_t alignment, uint64_t third)
{
    (void)third;
    return memalign(alignment, MAX(size, 1));
}

static void *release(uint64_t block, uint64_t second, uint64_t third)
{
    (void)second, (void)third;
    free((void *)block);
    return NULL;
}

struct next_operator {
    const char *name;
    operation *stand_in, *_Atomic function;
};

static operation *find(struct next_operator *next)
{
    operation *function = atomic_load_explicit(&next->function, memory_order_relaxed);
    if (__builtin_expect(function != NULL, true))
        return function;
    int target_errno = errno;
    function = (operation *)libc_find_next(next->name, NULL);
    if (!function)
        libc_forget_failure();
    errno = target_errno;
    function = function ? function : next->stand_in;
    next->function = function;
    return function;
}

// This is the personality routine of call_new, so it runs when std::bad_alloc unwinds that frame. The thread
// is then still marked as being inside an allocator, and resetting its sampling countdown clears that mark.
__attribute__((used, visibility("hidden"))) _Unwind_Reason_Code
operators_on_exception(int version, _Unwind_Action actions);
_Unwind_Reason_Code operators_on_exception(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        tracking_countdown.left = 0;
    return _URC_CONTINUE_UNWIND;
}

__attribute__((noinline)) static void *call_new(uint64_t size, uint64_t second, uint64_t third,
                                                operation *function)
{
    __asm__ volatile(".cfi_personality 0x1b, operators_on_exception"); // 0x1b: 32 bits, relative
    return TRACKING_ALLOCATE(size, function(size, second, third));
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DECLARE(symbol, its_stand_in) \
    static struct next_operator next##symbol = {.name = #symbol, .stand_in = (its_stand_in)}; \
    WRAPPER void *symbol(uint64_t first, uint64_t second, uint64_t third);
#define WRAP_NEW(name, stand_in) \
    WRAPPER void *name(uint64_t first, uint64_t second, uint64_t third) \
    { \
        return call_new(first, second, third, find(&next##name)); \
    }
#define WRAP_DELETE(name, stand_in) \
    WRAPPER void *name(uint64_t first, uint64_t second, uint64_t third) \
    { \
        tracking_before_free((void *)first); \
        return find(&next##name)(first, second, third); \
    }

// NOLINTEND(bugprone-macro-parentheses)

NEW_OPERATORS(DECLARE)
DELETE_OPERATORS(DECLARE)
NEW_OPERATORS(WRAP_NEW)
DELETE_OPERATORS(WRAP_DELETE)

// Hides a wrapper from later look-ups by zeroing its symbol's value, since the loader skips such symbols. The
// page can be left read-only afterwards, because the agent's symbol table shares no page with code.
static void withdraw(const void *wrapper)
{
    Dl_info found;
    ElfW(Sym) *symbol = NULL;
    if (!dladdr1(wrapper, &found, (void **)&symbol, RTLD_DL_SYMENT) || found.dli_fbase != __ehdr_start ||
        !symbol)
        return;
    uint64_t page_size = getauxval(AT_PAGESZ);
    void *page = (void *)((uint64_t)&symbol->st_value & -page_size);
    if (mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0) {
        symbol->st_value = 0;
        mprotect(page, page_size, PROT_READ);
    }
}

void operators_start(void)
{
#define WITHDRAW_IF_ALONE(name, stand_in) \
    if (find(&next##name) == (stand_in) && !agent.is_injected_mid_run) \
        withdraw((const void *)(name));
    NEW_OPERATORS(WITHDRAW_IF_ALONE)
    DELETE_OPERATORS(WITHDRAW_IF_ALONE)
}
