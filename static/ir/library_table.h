/* The tables behind library_routine(). */
#pragma once

#include "static/ir/routine.h"

/* Routines that behave alike. Each table ends with a family that has no names. */
typedef struct {
    const char *names; /* separated by spaces */
    LibraryRoutine routine;
} RoutineFamily;

extern const RoutineFamily library_families[];
/* Named by their double forms, which imply the float and long double ones. An effect of
 * LIBRARY_ONE_REAL bytes takes the size of each form's type. */
extern const RoutineFamily library_real_families[];
extern const RoutineFamily library_complex_families[];
/* Named by shell patterns, which are tried in order once no exact name fits. */
extern const RoutineFamily library_pattern_families[];

enum { LIBRARY_ONE_REAL = UINT16_MAX };
