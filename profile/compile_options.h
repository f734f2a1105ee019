/* The compiler options that decide what a C or C++ text means. They come from a build and then from
 * a profile, neither of which is trusted, so only those that set a macro, a search path, the
 * language or the instruction set are kept. A profile holds them one a line, each as one argument.
 */
#pragma once

#include "common/owner.h"

#include <glib.h>

/* What the debug information says of one compiled file. The strings are interned, or NULL. */
typedef struct {
    const char *build; /* a Build's id */
    const char *path;
    const char *directory; /* that the compiler ran in */
    const char *producer;
    const char *macros;  /* those of the command line as options, one a line, if it lists them */
    const char *headers; /* the directories that it found headers in, one a line */
    bool is_c, is_cxx, is_fortran;
} Compilation;

/* From the build's compile_commands.json, read with the owner's rights, or else from the debug
 * information. The text is interned. `has_macros` is set to whether it has all that were defined.
 */
const char *compile_options_of(const Compilation *compilation, Owner owner, bool *has_macros);
/* The harmless ones among stored options, which may be NULL, as an array that owns its strings. */
GPtrArray *compile_options_split(const char *stored);
/* The directory that an option has searched for headers, or NULL. */
const char *compile_option_directory(const char *option);
/* Adds a directory that is searched where no other has a header. */
void compile_options_add_directory(GPtrArray *options, const char *directory);
