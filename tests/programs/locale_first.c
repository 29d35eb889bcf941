// Its constructor makes the process's first allocation while libc holds the lock of locales, as p11-kit's
// does.
#include <locale.h>

static locale_t own;

__attribute__((constructor)) static void make(void)
{
    own = newlocale(LC_ALL_MASK, "C.UTF-8", NULL);
}

__attribute__((destructor)) static void drop(void)
{
    freelocale(own);
}
