/* What the parts that turn clang's tree into ours share. Templates are read as their instances, so
 * every type and every callee is known. The library's routines are read as prototypes. */
#pragma once

#include "frontend/text.h"

/* A routine's body, a variable's initial value or a class's members, which are read after what
 * names them. */
typedef struct {
    CXCursor cursor;
    Routine *routine;
    Symbol *symbol;
    Structure *structure;
} Pending;

/* Where in a routine the reader is. */
typedef struct {
    Routine *routine;
    Statement *loop, *breakable; /* the innermost of each */
    const char *team_directive;  /* of the parallel region that is open */
    const MacroUse *macro;       /* that an expression around this point takes up */
    const MacroUse *opened;      /* that the latest statement starts in */
    bool has_left;               /* a jump has no target inside the routine */
} Context;

typedef struct {
    Unit *unit;
    Texts *texts;
    GHashTable *declared;       /* a declaration -> its Symbol, Routine or Structure */
    GHashTable *types;          /* a canonical type's node -> Type */
    GHashTable *filled;         /* the Structures whose members have been read */
    GHashTable *thread_private; /* the names that a `threadprivate` directive lists */
    GArray *pending;            /* of Pending */
    Symbol *error_number;
    Context context;
    int depth;
    bool is_unread; /* the statement at hand holds something that our tree has no form for */
} Reader;

/* type.c */
const Type *read_type(Reader *reader, CXType type);
/* With the lengths of arrays as the declaration writes them. */
const Type *read_declared_type(Reader *reader, CXCursor declaration);
Structure *read_structure(Reader *reader, CXCursor record);
void read_members(Reader *reader, CXCursor record, Structure *structure);

/* declaration.c */
Symbol *read_symbol(Reader *reader, CXCursor declaration);
Routine *read_routine(Reader *reader, CXCursor function);
/* The routine of a lambda's class. */
Routine *read_closure(Reader *reader, CXCursor closure);
/* Notes what a declaration, and any inside it, gives the unit. */
void read_declaration(Reader *reader, CXCursor declaration);

/* expression.c */
Expression *read_expression(Reader *reader, CXCursor cursor);
/* A built-in operator, or one of the library's. `second` may be NULL. */
Expression *operation_new(Reader *reader, const char *sign, Expression *first, Expression *second);

/* call.c */
Expression *read_call(Reader *reader, CXCursor call);
Expression *read_function_name(Reader *reader, CXCursor function, Expression *object);
/* What has no node of its own stands as a call of the library's, with its operands. */
Expression *read_as_call(Reader *reader, CXCursor cursor, const char *name);

/* statement.c */
Statement *read_statement(Reader *reader, CXCursor cursor);
/* With a constructor's initialisers. */
Statement *read_body(Reader *reader, CXCursor function);
