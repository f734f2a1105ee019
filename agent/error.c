/* Makes the agent's errors. */
#include "agent/error.h"

G_DEFINE_QUARK(kremperf_agent_error, agent_error)

bool agent_fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(AGENT_ERROR, 0, format, arguments));
    va_end(arguments);
    return false;
}
