/* What the parts of the Fortran parser share. */
#pragma once

#include "planner/source/fortran/unit.h"
#include "planner/source/token.h"

/* A module, a procedure or a construct that has names of its own. */
typedef struct FortranScope {
    struct FortranScope *outer;
    GHashTable *symbols; /* name -> Symbol */
    GHashTable *used;    /* the same, from modules */
    bool is_construct;
    bool saves_all;
    bool lacks_declarations; /* it uses a module or a file whose text is not at hand */
} FortranScope;

typedef struct {
    Unit *unit;
    TokenCursor cursor;
    const ModuleFinder *modules;
    GHashTable *types;         /* a derived type's name -> Type */
    GHashTable *common_counts; /* a common block's name -> its members so far in this routine */
    FortranScope *scope;
    Routine *routine;
    Structure *structure;       /* the derived type that is being defined */
    GPtrArray *constructs;      /* of Statement: those that `exit` and `cycle` can name */
    const char *directive;      /* the OpenMP line before the next statement */
    const char *team_directive; /* of the parallel region that is open */
    const char *last_label;     /* of the statement that was parsed last */
    bool saves_locals;
} FortranParser;

/* fortran/expression.c */
Expression *fortran_parse_expression(FortranParser *parser);
/* A name with its subscripts, arguments and components. */
Expression *fortran_parse_designator(FortranParser *parser, bool is_subroutine);
/* Appends what is in the parentheses at the cursor. */
void fortran_parse_arguments(FortranParser *parser, OperandList *operands);

/* fortran/declaration.c */
void fortran_open_scope(FortranParser *parser, bool is_construct);
Symbol *fortran_lookup(const FortranParser *parser, const char *name);
/* Finds a variable, or declares it with its implicit type. */
Symbol *fortran_variable(FortranParser *parser, const Token *name);
/* Finds or makes a variable of the innermost scope. */
Symbol *fortran_declare(FortranParser *parser, const Token *name);
/* Returns NULL, with the cursor unmoved, where it is at no type. */
const Type *fortran_parse_type(FortranParser *parser);
/* Parses a statement that only declares, if the cursor is at one. */
bool fortran_parse_specification(FortranParser *parser);
void fortran_note_threadprivate(FortranParser *parser, const char *directive);

/* fortran/statement.c */
bool fortran_at_assignment(const FortranParser *parser);
void fortran_skip_statement(FortranParser *parser);
/* Takes keywords that may be written apart or together, such as "go" "to". */
bool fortran_accept_pair(TokenCursor *cursor, const char *first, const char *second);
Statement *fortran_start(FortranParser *parser, StatementKind kind);
/* Parses one statement that is no construct. */
Statement *fortran_parse_action(FortranParser *parser);
/* Parses up to a statement that ends or divides the construct, or through the one that has
 * `last_label`. */
Statement *fortran_parse_block(FortranParser *parser, const char *last_label);

/* fortran/construct.c */
/* Returns NULL where the cursor is at no `do`, `if`, `select`, `where`, `block` or `associate`. */
Statement *fortran_parse_construct(FortranParser *parser, const char *name);
