// Expands the compressed debug information of an ELF file. A file may come from anywhere, so one that would
// grow far more than debug information ever does is refused before it has cost much time or memory.
#pragma once
#include "common/base/error.h"
#include "native/symbols/image.h"

// Whether the DWARF sections of the file, if they are compressed, claim a size that can be believed.
bool compressed_sections_are_plausible(const struct image *image, struct error *err);
// Expands the DWARF sections, so that libdw reads them as if they had never been compressed. They may be in
// zlib's format or in zstd's, or be the older `.zdebug` sections.
bool compressed_sections_expand(struct image *image, struct error *err);

// Opens the ELF file in the section `.gnu_debugdata`, in which Fedora and its relatives keep the symbols of a
// stripped library. Sets `*out` to NULL if there is no such section.
bool compressed_sections_open_symbols(const struct image *image, struct image **out, struct error *err);
