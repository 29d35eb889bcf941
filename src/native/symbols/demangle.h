// Turns a linker's symbol into the name that its author wrote: C++, Rust and Cython, without
// parameter lists, hashes, versions or the suffixes of a compiler's copies (".cold", ".isra.0").
#pragma once

// `library` is the file name of the library that has the symbol. The caller frees the result.
char *demangle(const char *symbol, const char *library);
