/* Parses a Fortran file. What cannot be parsed is marked as such. */
#pragma once

#include "planner/source/syntax.h"

/* Gives the variables of a module in another file (name -> Symbol), or NULL. */
typedef struct {
    GHashTable *(*find)(void *context, const char *module);
    void *context;
} ModuleFinder;

/* With `saves_locals`, the compiler keeps local variables off the stack. */
Unit *fortran_parse_unit(Dialect dialect, const char *path, GBytes *text, bool saves_locals,
                         const IncludeFinder *includes, const ModuleFinder *modules);
