#include "record/waits/socket_names.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/base/text.h"

enum { PAUSE_FACTOR = 30, WORD_DIGITS = 8 };

static void begin_name(struct socket_names *names, const char *inode, bool is_listening)
{
    uint64_t key = strtoull(inode, NULL, 10);
    idmap_put(&names->by_inode, key, (uint32_t)names->names.count + 1);
    if (is_listening)
        idmap_put(&names->listening, key, true);
}

// An address is one or four words in hexadecimal, in the machine's byte order, and then a port.
static void add_internet(struct socket_names *names, const char *line)
{
    char own[48], peer[48], state[4], inode[24], host[INET6_ADDRSTRLEN];
    if (sscanf(line, "%*s %47s %47s %3s %*s %*s %*s %*s %*s %23[0-9]", own, peer, state, inode) != 4 ||
        !strchr(own, ':') || !strchr(peer, ':'))
        return;
    bool has_peer = strtoul(strchr(peer, ':') + 1, NULL, 16) != 0;
    const char *address = has_peer ? peer : own, *port = strchr(address, ':');
    uint32_t words[4] = {0};
    size_t count = MIN((size_t)(port - address) / WORD_DIGITS, COUNT_OF(words));
    for (size_t i = 0; i < count; i++) {
        char digits[WORD_DIGITS + 1] = "";
        words[i] = (uint32_t)strtoul(memcpy(digits, address + i * WORD_DIGITS, WORD_DIGITS), NULL, 16);
    }
    inet_ntop(count == 1 ? AF_INET : AF_INET6, words, host, sizeof host);
    begin_name(names, inode, strtoul(state, NULL, 16) == TCP_LISTEN);
    buffer_printf(&names->names, "socket %s %s%s%s:%lu", has_peer ? "to" : "at", count == 1 ? "" : "[", host,
                  count == 1 ? "" : "]", strtoul(port + 1, NULL, 16));
    vec_push(&names->names, '\0');
}

static void add_local(struct socket_names *names, const char *line)
{
    enum { ACCEPTS_CONNECTIONS = 1 << 16 };
    char flags[12], inode[24], path[128];
    if (sscanf(line, "%*s %*s %*s %11s %*s %*s %23[0-9] %127[^\n]", flags, inode, path) != 3)
        return;
    begin_name(names, inode, strtoul(flags, NULL, 16) & ACCEPTS_CONNECTIONS);
    buffer_printf(&names->names, "socket at %s", path);
    vec_push(&names->names, '\0');
}

static void read_tables(struct socket_names *names, int proc_fd)
{
    static const char *const tables[] = {"net/unix", "net/tcp", "net/tcp6", "net/udp", "net/udp6"};
    SCOPED(drop_vec) buffer text = {0};
    int64_t start_ns = clock_now_ns();
    socket_names_fini(names);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        char *rest;
        if (proc_read_whole(proc_fd, tables[i], &text))
            for (char *line = strtok_r(text.at, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
                (i ? add_internet : add_local)(names, line);
    }
    names->due_ns = start_ns + PAUSE_FACTOR * (clock_now_ns() - start_ns);
}

const char *socket_names_find(struct socket_names *names, int proc_fd, uint64_t inode)
{
    if (!idmap_get(&names->by_inode, inode) && clock_now_ns() >= names->due_ns)
        read_tables(names, proc_fd);
    uint32_t place = idmap_get(&names->by_inode, inode);
    return place ? names->names.at + place - 1 : "";
}

uint64_t socket_names_inode(const char *link)
{
    return text_starts_with(link, "socket:[") ? strtoull(strchr(link, '[') + 1, NULL, 10) : 0;
}

bool socket_names_is_listening(struct socket_names *names, int proc_fd, uint64_t inode)
{
    return *socket_names_find(names, proc_fd, inode) && idmap_get(&names->listening, inode);
}

void socket_names_fini(struct socket_names *names)
{
    idmap_fini(&names->listening);
    idmap_fini(&names->by_inode);
    vec_fini(&names->names);
}
