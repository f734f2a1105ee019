/* Recognises a routine that remembers its results, from its text alone. */
#pragma once

#include "planner/source/sources.h"

typedef struct {
    const Routine *routine;
    const Expression *map; /* a standard map; NULL where the table is one or more arrays */
    /* What fills the table: the insertion into a map, or the `if` that stores to the arrays. NULL
     * where the routine is not shown to be of either form. */
    const Statement *store;
    const Statement *work; /* `store`, or the declaration of the value that it inserts */
    bool overwrites;       /* an entry that is already there */
    GPtrArray *lookups;    /* the Symbols that hold an iterator to the key's entry */
} MemoForm;

/* `varying` has a bit for each parameter that the key has to hold. */
MemoForm memo_form_match(Sources *sources, const Routine *routine, uint64_t varying);
void memo_form_clear(MemoForm *form);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MemoForm, memo_form_clear)

/* Whether the statement is one that may change the table. */
bool memo_form_stores(const MemoForm *form, const Statement *statement);
bool memo_form_is_named_in(const MemoForm *form, const Expression *expression);
bool memo_form_calls(const Routine *caller, const Routine *callee);
