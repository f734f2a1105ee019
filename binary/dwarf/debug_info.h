/* Source positions and variables from DWARF, read one compilation unit at a time on first use.
 * Every call may come from any thread, and results live as long as the Binary. */
#pragma once

#include "binary/binary.h"
#include "binary/dwarf/source_entities.h"

/* The function at an address, then those inlined into it: outermost first, each but the last at
 * the position of its call. `count` is 0 without debug information. */
const SourceFrame *debug_frames(Binary *binary, uint64_t address, size_t *count);
Language debug_language(Binary *binary, uint64_t address);
/* The files that the unit at an address took code or declarations from, as an array of paths, some
 * of them NULL; NULL without debug information. */
const GPtrArray *debug_unit_files(Binary *binary, uint64_t address);
/* How the unit at an address was compiled. The strings are interned, or NULL where not known. */
typedef struct {
    const char *path;      /* of the file that the compiler was given, among debug_unit_files() */
    const char *directory; /* that it ran in */
    const char *producer;
    const char *macros; /* as command_line_macros() gives them */
} UnitCommand;
UnitCommand debug_unit_command(Binary *binary, uint64_t address);
/* Whether two paths from line tables lead to one file. */
bool debug_is_same_file(const char *first, const char *second);
/* Appends where each stretch of code from some lines of a file starts, in every unit. False if
 * `may_go_on`, which is asked before each unit, says no. */
bool debug_find_lines(Binary *binary, const char *file, int first_line, int last_line,
                      bool (*may_go_on)(void *), void *context, GArray *addresses);
/* The parameters and locals in scope at an address, each where it is just before that
 * instruction runs. Returns an array of Variable that the caller unrefs. */
GArray *debug_variables(Binary *binary, uint64_t address);
/* Every variable that has a place in the frame of the function at an address, from all its
 * blocks and inlined calls. Returns an array of Variable that the caller unrefs. */
GArray *debug_frame_variables(Binary *binary, uint64_t address);
/* The same, but once for each stretch of code in which it has that place. */
GArray *debug_frame_places(Binary *binary, uint64_t address);

/* Why the code at an address lacks lines or inlined calls, and how to get them, as one sentence
 * that the caller frees; NULL if nothing is missing. */
char *debug_missing_reason(Binary *binary, uint64_t address);
