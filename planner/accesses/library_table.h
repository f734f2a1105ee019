/* What the standard libraries' routines do to their arguments. The compiler knows them too, and
 * may have erased their stores. */
#pragma once

#include <stdbool.h>

typedef enum {
    EFFECT_REPEAT, /* the same as for the argument before */
    EFFECT_NONE,   /* it asks only about the argument's shape or type */
    EFFECT_USES,   /* its value */
    EFFECT_SETS,   /* the variable itself */
    /* These are to what it points to. */
    EFFECT_READS,
    EFFECT_WRITES,
    EFFECT_REWRITES,
} ArgumentEffect;

enum { LISTED_ARGUMENTS = 5 };

typedef struct {
    const char *names;
    ArgumentEffect effects[LISTED_ARGUMENTS];
    bool never_returns;
} ListedRoutine;

/* Returns NULL for a routine that is not listed. */
const ListedRoutine *listed_routine(const char *name, int argument_count, bool is_fortran);
/* Whether a C or C++ routine of that name only works out a value. */
bool library_is_pure(const char *name);
ArgumentEffect listed_effect(const ListedRoutine *routine, int argument);
