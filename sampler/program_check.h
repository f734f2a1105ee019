/* Finds out, before a program is run, whether it could be recorded. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* `program` is looked up as a shell would. One that is not found passes, and fails at its exec. */
bool program_check(const char *program, GError **error);
