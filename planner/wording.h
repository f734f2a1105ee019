/* Findings in words. The caller frees each result. */
#pragma once

#include "profile/profile.h"

/* Such as "line 12 writes `acc`, line 9 reads it in the next iteration". Lines in other files
 * than `home_file` are given with their file. */
char *wording_dependence(const Dependence *dependence, const char *home_file);
/* Such as "probed: 12 entries, 340 trials"; NULL where there is no evidence. */
char *wording_evidence(const Finding *finding);
/* Why a region has its verdict: its first blocker, or else the analysis's own reason. */
char *wording_reason(const Finding *finding, const Site *site);
/* The edit that runs a loop or a function's tasks in parallel under Cilk. */
char *wording_cilk_edit(const Finding *finding, const Site *site);
