/* Combines profiles. Time adds up, and a dependence that any of them saw stands. */
#pragma once

#include "profile/profile.h"

/* Adds `other` to `profile`. Both are totalled, before and after. Regions of different builds stay
 * apart. */
void profile_merge(Profile *profile, const Profile *other);
/* Makes `finding` hold for its own entries and for `other`'s. Each comes with the time that it
 * covers, which weighs trip counts and self-parallelism. */
void finding_merge(Finding *finding, double seconds, const Finding *other, double other_seconds);
/* Unknown for want of evidence alone, with no dependence seen. */
bool finding_is_idle_doubt(const Finding *finding);
/* Between the same accesses, whatever its distance and extent. */
bool dependence_is_same(const Dependence *a, const Dependence *b);
void run_merge(RunFacts *run, const RunFacts *other);
/* Takes over the other's marks and its reach in the source. True where that changes anything. */
bool region_merge_marks(Region *region, const Region *other);
/* Adds one, or widens the one that is the same. */
void finding_merge_dependence(Finding *finding, const Dependence *other);
