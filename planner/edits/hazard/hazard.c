/* Runs the checks. */
#include "planner/edits/hazard/hazard.h"
#include "planner/edits/hazard/checks.h"

void hazards_check(const Review *review)
{
    check_status(review);
    check_modes(review);
    check_ways_out(review);
    check_reductions(review);
    check_overlaps(review);
    check_thread_stack(review);
    check_moved_locals(review);
    check_directives(review);
    check_process(review);
    check_counted_copies(review);
}
