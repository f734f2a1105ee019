/* A profile in other tools' formats, with loops as frames between the functions. */
#pragma once

#include "profile/profile.h"

/* A gzipped pprof protocol buffer with two values to a stack: samples, and time in nanoseconds. */
GBytes *export_pprof(const Profile *profile);
/* One line to a stack, outermost frame first, with its time in microseconds. */
GBytes *export_folded(const Profile *profile);

/* What both formats call a region, such as "blur [loop blur.c:49]". The caller frees it. */
char *export_frame_name(const Region *region);
