// Notices an interpreter that is loaded with dlopen, before it runs any Python code.
//
// dlopen cannot be wrapped, because it depends on who calls it. But every CPython asks for the locale as
// it starts, which few other libraries ever do.
#include <errno.h>

#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/libc.h"
#include "target/agent/python/python.h"

WRAPPER char *setlocale(int category, const char *locale)
{
    const struct libc *next = libc();
    if (category == LC_CTYPE && channel_is_open() && agent_owns_process()) {
        int target_errno = errno;
        python_adopt_library_at(__builtin_return_address(0));
        errno = target_errno;
    }
    return next->setlocale(category, locale);
}
