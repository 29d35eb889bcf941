// A function's package is what the key `package` says of it: the name under which a program imports it, such
// as "pandas", or one of the names below. --user-code chooses code by it.
#pragma once
#include "common/base/vec.h"
#include "store/file/model.h"

#define PACKAGE_USER "[user]" // the user's own code, unless that is in a package
#define PACKAGE_STANDARD_LIBRARY "[stdlib]"
#define PACKAGE_INTERPRETER "[interpreter]"
#define PACKAGE_SYSTEM "[system]"       // native libraries that are in no Python package
#define PACKAGE_GENERATED "[generated]" // what a library compiles while the program runs
#define PACKAGE_LAUNCHER "[launcher]"   // console scripts, and the -c commands that start workers
#define PACKAGE_PLAIT "plait"

// As far as the text of the path tells. That is a library's for native code, and otherwise a source file's.
// The caller frees the result.
char *package_from_path(const char *path, enum frame_kind kind, enum frame_origin origin);

// What --user-code knows of a function. No text is NULL.
struct code_identity {
    const char *package, *module;
    const char *file, *library; // paths
    enum frame_kind kind;
    enum frame_origin origin;
};

// Whether a pattern of --user-code names the function's package, its module, a package around that, or a
// path.
bool user_code_matches(const char *pattern, const struct code_identity *code);
// The function's origin, given those patterns.
enum frame_origin user_code_origin(const text_vec *patterns, const struct code_identity *code);
