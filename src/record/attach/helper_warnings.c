#include "record/attach/helper_warnings.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

// A packet is a code and a message, each with its NUL.
enum { PACKET_ROOM = 2048 };

void helper_warnings_send(int link, const char *code, const char *format, ...)
{
    char packet[PACKET_ROOM];
    char *message = stpcpy(packet, code) + 1;
    size_t code_size = (size_t)(message - packet);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof packet - code_size, format, arguments);
    va_end(arguments);
    send(link, packet, code_size + strlen(message) + 1, MSG_NOSIGNAL);
}

bool helper_warnings_take(int link, struct catalog *catalog)
{
    char packet[PACKET_ROOM];
    for (;;) {
        ssize_t size = recv(link, packet, sizeof packet, MSG_DONTWAIT);
        if (size <= 0)
            return size < 0 && errno == EAGAIN;
        catalog_warn(catalog, packet, "%s", packet + strlen(packet) + 1);
    }
}
