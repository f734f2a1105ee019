#include "binary/error.h"

GQuark binary_error_quark(void)
{
    return g_quark_from_static_string("kremperf-binary-error");
}
