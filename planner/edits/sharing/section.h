/* Works out the array section that a reduction through a C pointer covers. */
#pragma once

#include "planner/accesses/trace.h"

typedef struct {
    char *text;      /* such as "count[:bins]"; NULL where the text gives no length */
    bool is_assumed; /* the length is one that other code uses, and no proof */
} Section;

/* Every use of what the variable points to is an update. */
Section section_of(Sources *sources, const Statement *loop, const Trace *trace,
                   const TracedVariable *variable);
/* clang 14 takes a section of a variable at file scope, and then leaves it shared. */
bool section_is_honoured(const Symbol *symbol);
/* The section of the one element that all the updates name; otherwise NULL. */
char *section_of_element(const Trace *trace, const TracedVariable *variable);
