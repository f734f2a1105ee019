/* Parts a declaration from its initial values, which a task or a parallel region then assigns. */
#pragma once

#include "planner/edits/tasks/passage.h"
#include "planner/edits/tasks/tasking.h"

/* How a routine's result type is spelt, interned; NULL unless a variable of that type can be
 * declared first and assigned later. */
const char *declaration_result_type(Sources *sources, const Routine *routine);
/* The routine that a call from `caller` names, where all of that name have one result type. */
const Routine *declaration_callee(Sources *sources, const Routine *caller, const Expression *call);
/* The statement without its values, which the caller frees; NULL where it cannot be parted. */
char *declaration_without_values(Sources *sources, const Statement *declaration);
/* As `name = value;`, for one of its variables that has a value. The caller frees it. */
char *declaration_assignment(const Passage *passage, const Statement *variable);
/* Declares a variable of a type that is spelt so. The caller frees it. */
char *declaration_of(const char *type, const char *declarator);
/* An interned name like `stem` that the source does not use. */
const char *declaration_fresh_name(const Sources *sources, const char *stem);
