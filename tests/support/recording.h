/* Records small programs and looks into their profiles. */
#pragma once

#include "profile/profile.h"
#include "tests/support/harness.h"

/* Compiles C text with gcc -O2 -g, after tests/programs/burn.h. `name` ends in ".c". */
const char *compile_burner(const char *name, const char *flags, const char *text);

/* The profile in a file; it lives until the test ends. */
const Profile *load_profile(const char *path);
/* Runs `kremperf record` as an ordinary user, which must succeed, and loads kremperf.data. */
#define record_profile(...)                                                           \
    (skip_without_sampling(), output_of(run_kremperf_as_user("record", __VA_ARGS__)), \
     load_profile("kremperf.data"))

/* The hottest region of a function, which must be seen. */
const Region *function_region(const Profile *profile, const char *function);
/* The time in a function and its callees, over all its contexts. */
double function_seconds(const Profile *profile, const char *function);
/* The time of the REGION_KERNEL or REGION_WAITING row. */
double row_seconds(const Profile *profile, RegionKind kind);
/* The functions from the root down to a region, as in "main/solve/step". */
const char *call_path(const Region *region);

/* What burn.h makes of so many milliseconds in this round. */
#define scaled_seconds(milliseconds) ((milliseconds)*1e-3 * time_scale())
/* To within a third. */
#define require_seen_milliseconds(seconds, expected) \
    require_seen_near(seconds, scaled_seconds(expected), scaled_seconds(expected) / 3)
