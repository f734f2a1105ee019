/* Copies pieces of C and C++ out of the source as they are spelt there, macros and all. The caller
 * frees each result. */
#pragma once

#include "planner/source/sources.h"

/* The syntax tree holds a declaration as a block, with a statement for each of its variables. */
bool spelling_is_declaration(const Sources *sources, const Statement *statement);
/* Whether the statement is there to be seen, and not a part of what a macro stands for. */
bool spelling_shows(const Sources *sources, const Statement *statement);
/* The text of a statement that has its lines to itself, less their common indentation; or NULL. */
char *spelling_of_statement(const Sources *sources, const Statement *statement);
/* NULL unless the expression lies on one line, and no macro wrote it. */
char *spelling_of_expression(const Sources *sources, const Expression *expression);
/* What follows the `=` of a declared variable; or NULL. */
char *spelling_of_initialiser(const Sources *sources, const Symbol *symbol);

/* The head of a `for` or a `while` that lies on one line. */
typedef struct {
    GStrv parts;    /* between its brackets, split at the semicolons or at a range's colon */
    int end_column; /* just past its closing bracket */
} SpeltHead;

bool spelling_of_head(const Sources *sources, const Statement *loop, SpeltHead *head);
/* One level of indentation, as the loop's body has it. Interned. */
const char *spelling_of_indent(const Sources *sources, const Statement *loop);
