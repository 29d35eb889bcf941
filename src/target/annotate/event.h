// Converts Python values to the attributes of an NVTX range or mark, and sends those to the tool.
#pragma once
#include "target/annotate/domain.h"

enum { DEFAULT_COLOR = 0x0000ff };

// May be copied with event_copy only.
struct event {
    nvtxEventAttributes_t nvtx;
    nvtxPayloadData_t part;
    PyObject *message, *payload_bytes; // what the two above point to; may be NULL
};

#define EMPTY_EVENT \
    ((struct event){.nvtx = {.version = NVTX_VERSION, \
                             .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE, \
                             .colorType = NVTX_COLOR_ARGB, \
                             .color = DEFAULT_COLOR}})

MUST_USE bool event_init(void);

// Changes what `given` has, whose types have been checked. Fails only for lack of memory, or for an
// exception that is no Exception, such as Ctrl-C.
MUST_USE bool event_set(struct event *event, struct domain *domain, const struct arguments *given);

// `message` is a registered string, which must outlive the attributes, or NULL.
static inline void event_name(nvtxEventAttributes_t *nvtx, PyObject *message)
{
    const struct registered_string *string = (struct registered_string *)message;
    if (!string) {
        nvtx->messageType = NVTX_MESSAGE_UNKNOWN;
        nvtx->message.ascii = NULL;
    } else if (string->handle) {
        nvtx->messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        nvtx->message.registered = string->handle;
    } else {
        nvtx->messageType = NVTX_MESSAGE_TYPE_ASCII;
        nvtx->message.ascii = PyBytes_AS_STRING(string->bytes);
    }
}

static inline void event_fini(struct event *event)
{
    Py_CLEAR(event->message);
    Py_CLEAR(event->payload_bytes);
}

static inline struct event event_copy(const struct event *event)
{
    Py_XINCREF(event->message);
    Py_XINCREF(event->payload_bytes);
    return *event;
}

enum event_action { EVENT_MARK, EVENT_PUSH, EVENT_START };

// Returns the id of a started range, or what the tool says is the depth of a pushed one.
nvtxRangeId_t event_send(struct event *event, const struct domain *domain, enum event_action action);
