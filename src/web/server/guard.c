#include "web/server/guard.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

bool guard_init(struct guard *guard, const char *host, bool is_loopback, struct error *err)
{
    uint64_t random[2];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return error_from_errno(err, "cannot get random numbers");
    *guard = (struct guard){.host = host, .is_loopback = is_loopback};
    snprintf(guard->token, sizeof guard->token, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    return true;
}

// It compares in constant time, so that the token cannot be guessed piece by piece.
const char *guard_path(const struct guard *guard, const char *path)
{
    size_t length = strlen(guard->token);
    if (strnlen(path, length + 2) < length + 2)
        return NULL;
    int differences = (path[0] ^ '/') | (path[length + 1] ^ '/');
    for (size_t i = 0; i < length; i++)
        differences |= path[i + 1] ^ guard->token[i];
    return differences ? NULL : path + length + 2;
}

// Guards against DNS rebinding: another site can point a name of its own at this machine, but not an address.
static bool is_our_name(const struct guard *guard, const char *name)
{
    struct in6_addr v6;
    struct in_addr v4;
    char own[256] = "";
    if (inet_pton(AF_INET, name, &v4) == 1)
        return !guard->is_loopback || ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, name, &v6) == 1)
        return !guard->is_loopback || IN6_IS_ADDR_LOOPBACK(&v6);
    return strcasecmp(name, "localhost") == 0 || strcasecmp(name, guard->host) == 0 ||
           (!guard->is_loopback && gethostname(own, sizeof own - 1) == 0 && strcasecmp(name, own) == 0);
}

bool guard_admits(const struct guard *guard, const char *host, const char *origin)
{
    if (!host)
        return false;
    bool is_bracketed = *host == '['; // as an IPv6 address is
    const char *start = is_bracketed ? host + 1 : host;
    SCOPED(drop_memory) char *name = alloc_copy(start, strcspn(start, is_bracketed ? "]" : ":"));
    bool is_same_origin =
        !origin || (text_starts_with(origin, "http://") && strcmp(origin + strlen("http://"), host) == 0);
    return is_our_name(guard, name) && is_same_origin;
}
