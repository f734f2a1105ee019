/* Looks for code that rehearsals never tried, such as what only a large call or a rare leaf runs.
 * It could hold the one dependence. */
#pragma once

#include "static/task_rehearsal.h"

/* An instruction that could order calls, on a line that too few of them ran. Its binary is NULL
 * where there is none. */
CodeAddress recursion_unexercised_code(const RecursionFacts *facts);
