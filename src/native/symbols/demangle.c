#include "native/symbols/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

#define DIGITS "0123456789"

static void cut_suffixes(char *symbol)
{
    static const char *const suffixes[] = {"@",          ".cold",  ".isra.",      ".part.", ".constprop.",
                                           ".lto_priv.", ".llvm.", ".localalias", ".warm",  ".__uniq."};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *suffix = strstr(symbol + 1, suffixes[i]);
        if (suffix)
            *suffix = '\0';
    }
}

// Cython writes each enclosing scope as its length, its name and an underscore. Functions that
// Python can call also have a serial number before their own name, which looks much the same.
static const char *skip_scope(const char *text, bool numbered, const char **name, size_t *length)
{
    char *after_digits;
    *length = strtoul(text, &after_digits, 10);
    *name = after_digits;
    if (!isdigit((unsigned char)*text) || *length + 1 >= strlen(*name) || (*name)[*length] != '_')
        return NULL;
    const char *rest = *name + *length + 1;
    bool looks_like_a_class = isupper((unsigned char)(*name)[strspn(*name, "_")]);
    return !numbered || isdigit((unsigned char)*rest) || looks_like_a_class ? rest : NULL;
}

// "__pyx_pw_3pkg_3mod_5Class_7method" is "Class.method" in mod.*.so.
static char *demangle_cython(const char *symbol, const char *library)
{
    static const char *const prefixes[] = {"__pyx_f_", "__pyx_pf_", "__pyx_pw_", "__pyx_gb_",
                                           "__pyx_lambda_funcdef_"};
    if (text_starts_with(symbol, "__pyx_fuse_") && strstr(symbol + 1, "__pyx_"))
        symbol = strstr(symbol + 1, "__pyx_");
    size_t prefix = 0;
    while (prefix < COUNT_OF(prefixes) && !text_starts_with(symbol, prefixes[prefix]))
        prefix++;
    if (prefix == COUNT_OF(prefixes))
        return NULL;

    buffer out = {0};
    const char *text = symbol + strlen(prefixes[prefix]), *name;
    size_t length, module_length = strcspn(library, ".");
    bool past_module = false;
    for (;;) {
        bool is_numbered = past_module && prefix != 0;
        const char *rest = skip_scope(text, is_numbered, &name, &length);
        if (!rest)
            break;
        text = rest;
        buffer_printf(&out, "%.*s.", (int)length, name);
        if (!past_module && length == module_length && strncmp(name, library, length) == 0) {
            past_module = true;
            out.count = 0;
        }
    }
    buffer_add_text(&out, text + strspn(text, DIGITS));
    return out.at;
}

char *demangle(const char *symbol, const char *library)
{
    SCOPED(drop_memory) char *plain = alloc_text(symbol);
    if (*plain)
        cut_suffixes(plain);
    char *name = rust_demangle(plain, 0);
    if (!name)
        name = cplus_demangle_v3(plain, DMGL_ANSI);
    if (!name)
        name = MOVE(plain);
    char *cython = demangle_cython(name, library);
    if (!cython)
        return name;
    free(name);
    return cython;
}
