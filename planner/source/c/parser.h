/* What the parts of the C and C++ parser share. Namespaces are flattened, and a name that no text
 * declares is told to be a type or a value by what follows it. */
#pragma once

#include "planner/source/token.h"

typedef struct CParser {
    Unit *unit;
    TokenCursor cursor;
    GHashTable *types;     /* name -> Type */
    GHashTable *functions; /* name -> its latest Routine */
    GPtrArray *locals;     /* of Symbol, innermost last */
    Structure *structure;  /* the class whose members are in scope */
    Routine *routine;
    Statement *loop, *breakable; /* the innermost of each */
    const char *team_directive;  /* of the parallel region that is open */
} CParser;

typedef struct {
    const Type *type;
    bool is_typedef, is_static, is_extern, is_thread_local, is_constexpr, is_auto;
} Specifiers;

typedef struct {
    const char *name; /* NULL where there is none */
    TextPosition position;
    const Type *type;     /* for a function, of its result */
    Structure *qualifier; /* the class in `Class::name` */
    size_t parameters;    /* the token that opens a function's parameters; otherwise 0 */
} Declarator;

/* c/type.c */
Specifiers c_parse_specifiers(CParser *parser);
bool c_at_type_keyword(const CParser *parser);
/* Each leaves the cursor alone where it returns false. */
bool c_skip_attribute(CParser *parser);
bool c_skip_template_arguments(CParser *parser);

/* c/declaration.c */
Symbol *c_lookup(const CParser *parser, const char *name);
Symbol *c_declare(CParser *parser, const Specifiers *specifiers, const Declarator *declarator);
bool c_at_declaration(CParser *parser);
Declarator c_parse_declarator(CParser *parser, const Type *type);
const Type *c_parse_type(CParser *parser);
const char *c_parse_operator_name(CParser *parser);
void c_parse_parameters(CParser *parser, Routine *routine);
/* Returns a block of declarations, and stops before the semicolon. At file or class level it
 * takes a function's body too, and then returns NULL. */
Statement *c_parse_declaration(CParser *parser);
void c_parse_using(CParser *parser);

/* c/expression.c */
Expression *c_parse_expression(CParser *parser);
Expression *c_parse_assignment(CParser *parser);
/* Takes parentheses or braces. */
Expression *c_parse_list(CParser *parser);

/* c/statement.c */
Statement *c_parse_statement(CParser *parser);
/* Parses the braces of a routine whose parameters are set. */
void c_parse_routine(CParser *parser, Routine *routine);

/* c/unit.c */
/* Parses the declarations of a file, a namespace or a class, up to a closing brace. */
void c_parse_scope(CParser *parser);
/* Takes what follows a function's parameters, and says whether that included a body. */
bool c_parse_function(CParser *parser, const Specifiers *specifiers, const Declarator *declarator);
