/* Profiles with known times and findings, for tests of what reads them. */
#pragma once

#include "profile/profile.h"

#define MADE_FILE "/src/made.c"

/* One second of samples is a thousand, on a machine of eight cores with a 1 us fork and join.
 * It lives until the test ends. */
Profile *made_profile(void);
Region *made_main(Profile *profile);
Region *made_function(Profile *profile, Region *parent, const char *name, int line,
                      double self_seconds);
/* A loop of five lines with sampled evidence. */
Region *made_loop(Profile *profile, Region *parent, int line, Verdict verdict, double trips,
                  double self_seconds);
/* A true dependence at distance 1. */
void made_dependence(Region *loop, const char *name, int write_line, int read_line);
/* Totals the profile, gives it the wall time of one thread unless it has one, and saves it. */
const char *made_save(Profile *profile, const char *path);
