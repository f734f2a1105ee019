/* What a shared thing is to a loop, in the words that a programmer would use. */
#pragma once

#include "profile/finding.h"

typedef enum {
    SHARING_VALUE, /* an iteration needs what an earlier one left */
    SHARING_OVERWRITE,
    SHARING_TOTAL,
    SHARING_SCRATCH,
    SHARING_OUTPUT,
    SHARING_INPUT,
    SHARING_GENERATOR,
    SHARING_LIBRARY_STATE,
    SHARING_EXIT,
} SharingClass;

/* It goes by names, so it picks the words of advice and has no say in a verdict. */
SharingClass sharing_class_of(const Dependence *dependence);
const char *sharing_class_name(SharingClass class);
