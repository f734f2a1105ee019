/* Questions about expressions. */
#pragma once

#include "planner/source/syntax.h"

int expression_operand_count(const Expression *expression);
/* Whether it is of that kind, with one of the space-separated operators or names. */
bool expression_is(const Expression *expression, ExpressionKind kind, const char *texts);
bool expression_is_variable(const Expression *expression, const Symbol *symbol);
bool expression_equal(const Expression *left, const Expression *right);
bool expression_mentions(const Expression *expression, const Symbol *symbol);
const Expression *expression_uncast(const Expression *expression);
/* The variable that subscripts, members and dereferences start from, or NULL. */
const Symbol *expression_root(const Expression *expression);
/* The name of the routine or method that a call names; NULL for anything else. */
const char *expression_callee(const Expression *expression);
/* Its value, where it is an integer that is known when the program is compiled. */
bool expression_constant(const Expression *expression, int64_t *value);
/* The bytes that a type takes in place; 0 where not known. */
uint64_t type_bytes(const Type *type);
const Type *expression_type(const Expression *expression);
/* Whether it is a real number that need not be whole. */
bool expression_is_fractional(const Expression *expression);
/* The width of the unsigned type that it surely has after promotion; otherwise 0. */
int expression_unsigned_bytes(const Expression *expression);
/* How tightly a binary operator binds, from 1 for `||`; 0 for any other text. */
int operator_precedence(const char *text);
/* The comparison that holds with its operands exchanged. */
const char *comparison_mirrored(const char *text);
/* As C source. Returns NULL where it is more than arithmetic on variables and their parts. */
char *expression_format(const Expression *expression);

/* Calls back for a statement and all inside it, and for each of their expressions and operands,
 * those of lambdas too. Either callback may be NULL. */
typedef struct {
    void (*statement)(const Statement *statement, void *context);
    void (*expression)(const Expression *expression, void *context);
    void *context;
} SyntaxVisitor;
void statement_visit(const Statement *statement, const SyntaxVisitor *visitor);
void expression_visit(const Expression *expression, const SyntaxVisitor *visitor);
bool statement_has_label(const Statement *statement, const char *label);
/* The one statement in any number of braces; otherwise the statement itself. */
const Statement *statement_unwrapped(const Statement *statement);
