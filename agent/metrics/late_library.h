/* Loads a library when it is first needed. The HTTP libraries bring in dozens more, and linking
 * them would add 4 ms to the start of every command. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Given a list macro of the form `EACH(function) EACH(function) ...`, these make a structure of
 * typed pointers and the matching array of names. */
#define LATE_POINTER(function) __typeof__(function) *(function);
#define LATE_NAME(function) #function,

/* Fills `pointers` in the order of `names`, which ends in NULL. `package` goes in the error. */
bool late_library_load(const char *file, const char *package, const char *const *names,
                       void *pointers, GError **error);
