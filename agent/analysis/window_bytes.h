/* Time windows as bytes, on their way from the analysis process to the agent. Both ends are the
 * same program, so the form is private. The reader trusts none of it. */
#pragma once

#include "profile/profile.h"

/* The run, builds, notes and regions of each Profile. */
GBytes *windows_pack(const GPtrArray *windows);
/* An array of totalled Profile that frees them, or NULL where any field is out of range. Text comes
 * out as valid UTF-8. */
GPtrArray *windows_unpack(GBytes *bytes);
