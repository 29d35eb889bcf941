// The Python class EventAttributes, which holds the message, colour, category and payload of an NVTX event,
// and each NVTX domain's cache of its objects.
//
// Equal arguments give the same object, until it is changed: then it leaves the cache. Keywords beside
// an object change it for good, as in NVIDIA's package, unless more than one caller has been given it.
#pragma once
#include "target/annotate/event.h"

extern PyTypeObject attributes_type;

PyObject *attributes_get(struct domain *domain, const struct arguments *given);
// An object that is in no cache.
PyObject *attributes_new(struct domain *domain, const struct arguments *given);
MUST_USE bool attributes_set(PyObject *object, const struct arguments *given);

// Fills `out`, which is empty, from `given`: its attributes, if it has any, and its other keywords.
MUST_USE bool attributes_make_event(struct domain *domain, const struct arguments *given, struct event *out);
