/* Cuts a group into its tasks and the code between them, and lists what each does to the memory
 * that the text can name. */
#pragma once

#include "planner/edits/tasks/tasking.h"

/* One kind of use of one place. */
typedef struct {
    const Symbol *symbol;
    const char *path;
    bool is_own;             /* the place is in the function's frame */
    bool changes;            /* or may */
    const Statement *update; /* where it could be atomic; otherwise NULL */
    int line;
} Touch;

typedef struct {
    Member *member; /* NULL for the code between */
    bool is_tail;   /* it takes a RESULT_LISTED member's result */
    const Statement *statement;
    const Trace *trace;
    GPtrArray *symbols; /* that it names */
    GArray *touches;    /* of Touch */
} Piece;

/* Returns an array of Piece in the text's order, which the caller unrefs. */
GArray *pieces_of(Tasking *tasking, const Group *group);
/* Its elements are on the heap, where `verify` checks them. */
bool is_vector(const Type *type);
bool piece_changes(const Piece *piece, const Symbol *symbol);
