// Reads and changes the imports and exports of a loaded ELF object. An import is a word, usually in the GOT,
// that holds the address of another object's function.
#pragma once
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct import {
    const char *name;
    const char *version; // NULL if it asks for none
    uint64_t *word;      // the GOT entry
    bool is_protected;   // RELRO has made its page read-only
    bool is_unbound;     // the loader will look the function up at the first call
};

struct exported {
    const char *name;
    uint64_t address;
    bool is_outdated; // it is only for programs that ask for the object's first version
    bool is_withheld; // it is only for programs that ask for a later version by name
    Elf64_Versym *version;
};

// The object must be fully relocated.
void imports_each(const struct dl_phdr_info *object,
                  void (*visit)(void *context, const struct import *import), void *context);
// Visits each function that the object exports.
void imports_each_export(const struct dl_phdr_info *object, void (*visit)(const struct exported *function));
// The address of a function or a variable that it exports, or 0. Unlike dlsym this takes no lock, allocates
// nothing and leaves dlerror as it is.
uint64_t imports_find_export(const struct dl_phdr_info *object, const char *name);
bool imports_object_holds(const struct dl_phdr_info *object, uint64_t address);
// Removes the symbol version of an export, so that the loader binds any version of the name to it. The page
// of the version table ends up read-only, so it must hold no code.
void imports_remove_version(const struct exported *function);
// SIGNAL-SAFE. Fails unless the word held `from`.
bool imports_replace(uint64_t *word, bool is_protected, uint64_t from, uint64_t to);
