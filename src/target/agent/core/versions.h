// Exports wrappers under symbol versions, so that the agent (plait's library in the profiled program) offers
// a program just what its libc does.
//
// A program may probe for a call with a weak reference or with dlsym, and must not find a wrapper that has
// nothing behind it. The loader binds weak references before any code of the agent runs. So the wrapper of a
// call that glibc 2.28 lacks is exported under a version that nothing binds to, and is offered only once the
// call has been found.
//
// A file that uses these macros must be compiled without link-time optimisation, which loses `.symver`.
#pragma once
#include "target/agent/waits/wrapper.h"

// `.hidden` keeps the wrapper's own symbol out of the exports.
#define EXPORT_AS(wrapper, versioned_name) \
    long hidden_##wrapper(SIX_PARAMETERS) __asm__(#wrapper); \
    EXPORTED long versioned_##wrapper(SIX_PARAMETERS); \
    EXPORTED long versioned_##wrapper(SIX_PARAMETERS) \
    { \
        return hidden_##wrapper(SIX_ARGUMENTS); \
    } \
    __asm__(".hidden " #wrapper "\n.symver versioned_" #wrapper ", " versioned_name)

#define EXPORT_IF_PRESENT(name) EXPORT_AS(name, #name "@PLAIT_IF_PRESENT")

// Not signal-safe. Makes each such wrapper visible if libc has its call.
void versions_offer_present(void);
