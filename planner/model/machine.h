/* Where machine models come from: this host, a file, or typical values. */
#pragma once

#include "profile/machine.h"

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* This host's model from the user's cache. The first call on a host measures it, which keeps
 * every core busy for under 100 ms, so call it once the profiled program is no longer watched. */
MachineModel machine_of_host(void);
/* A typical machine, for a profile that has no model. */
MachineModel machine_typical(void);
/* Reads a JSON object with MachineModel's fields. Those that it omits keep their values. */
bool machine_read_file(const char *path, MachineModel *machine, GError **error);
bool machine_is_usable(const MachineModel *machine);
json_t *machine_to_json(const MachineModel *machine);
