// Gives ids to source files, functions and locations, of which stacks are made, and writes each to the result
// (the recording's SQLite file) once. A location is a native address or a Python line. The catalog also
// collects warnings. Any thread may call.
#pragma once
#include "native/symbols/source_text.h"
#include "record/launch/recorder.h"
#include "store/write/writer.h"

struct catalog;

struct function_description {
    const char *name, *module;
    const char *file; // may be NULL
    int line;
    enum frame_kind kind;
    // Whose code it is: the user's, a library's, CPython's or plait's own.
    enum frame_origin origin;
    const char *package; // NULL to go by `file`
    const char *library; // the path of the library that native code is in; may be NULL
};

// What may be wrong in a text. Doubtful comments become "# ...".
enum text_doubt { DOUBT_NOTHING, DOUBT_COMMENTS, DOUBT_ALL };

struct catalog *catalog_new(struct store_writer *writer, const struct record_options *options);
// Reads source files as that process sees them, which matters if it is in a container. Files that were edited
// after `start_unix_ns` get a warning. Call this before any file is added.
void catalog_read_sources_as(struct catalog *catalog, int proc_fd, int64_t start_unix_ns);
void catalog_free(struct catalog *catalog);

// Also stores the file's text. Returns 0 for NULL.
file_id catalog_file(struct catalog *catalog, const char *path);
// For reading source files as catalog_file does.
struct source_places *catalog_source_places(struct catalog *catalog);
// For code that has a file name but no file. Stores its text, which is NULL if it is not known, and returns
// the path by which catalog_file finds it. That is `path`, or for a second text with that name "PATH #2".
const char *catalog_path_of_text(struct catalog *catalog, const char *path, const char *text);
// Takes back the doubtful part of such a text, for good. `path` is what catalog_path_of_text has returned.
void catalog_doubt_text(struct catalog *catalog, const char *path, const char *text, enum text_doubt doubt);
// Under --keep-last the writer deletes such texts in time. After this call, one that comes again is stored
// again.
void catalog_forget_stored_texts(struct catalog *catalog);
// Applies --user-code to its origin.
function_id catalog_function(struct catalog *catalog, const struct function_description *function);

// The location of a line in a function, for code that has no address worth keeping.
location_id catalog_line(struct catalog *catalog, function_id function, file_id file, int line);
// The location of a frame that stands for no function, such as "[gc]".
location_id catalog_marker(struct catalog *catalog, const char *name);
// A new location in a library, or with module 0 in generated code. `arithmetic` has flags for the kinds of
// arithmetic instruction found there. Once its symbols have been looked up, catalog_frame adds its function
// and those inlined there, outermost first.
location_id catalog_address(struct catalog *catalog, module_id module, uint64_t address, unsigned arithmetic);
void catalog_frame(struct catalog *catalog, location_id location, size_t depth, function_id function,
                   file_id file, int line);

// Adds a warning, unless the same message has been given before.
void catalog_warn(struct catalog *catalog, const char *code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
// Adds a warning, or replaces the one that this function gave for the same code. This suits a count that
// grows.
void catalog_replace_warning(struct catalog *catalog, const char *code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
