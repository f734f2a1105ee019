/* The error domain of the agent and of the reader of its metrics. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define AGENT_ERROR (agent_error_quark())
GQuark agent_error_quark(void);

/* Sets `error`, and returns false. */
bool agent_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
