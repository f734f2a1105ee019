/* The change that a loop needs where no pragma would do. The caller frees each result. */
#pragma once

#include "planner/edits/advice.h"

/* For a loop that is not parallel as it stands. */
char *remedy_for_dependence(const AdviceRequest *request);
/* For a parallel loop in Rust. */
char *remedy_for_rust(const Finding *finding);
