/* libclang's cursors and strings, in forms that need no callback and no disposal. */
#pragma once

#include <clang-c/Index.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

const char *intern_and_dispose(CXString string);
const char *name_of(CXCursor cursor);
/* These two return arrays of CXCursor, which the caller unrefs. */
GArray *children_of(CXCursor cursor);
GArray *operands_of(CXCursor cursor);
/* The null cursor past either end, so that `len - 1` of an empty array is safe. */
CXCursor child_at(const GArray *children, guint index);
/* The null cursor where it has no child of that kind. */
CXCursor child_of_kind(CXCursor cursor, enum CXCursorKind kind);
/* Without parentheses and implicit conversions. */
CXCursor unwrapped(CXCursor expression);
bool is_function(CXCursor declaration);
bool is_record(CXCursor declaration);
/* The class of a lambda. */
bool is_closure(CXCursor declaration);
bool evaluate_integer(CXCursor cursor, int64_t *value);
/* As C spells it, for a unary, binary or compound assignment operator. */
const char *operator_of(CXCursor expression);

/* A table whose keys are declarations. All declarations of one thing are the same key. */
GHashTable *declarations_new(void);
void *declarations_find(GHashTable *table, CXCursor declaration);
void declarations_add(GHashTable *table, CXCursor declaration, void *value);
