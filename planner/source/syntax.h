/* The syntax tree that C, C++ and Fortran are parsed into. It keeps what decides how a loop
 * shares its variables, and little else. Every string is interned and compares by pointer.
 * unit_image.c lists each pointer that C and C++ use. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { DIALECT_C, DIALECT_CXX, DIALECT_FORTRAN, DIALECT_FIXED_FORTRAN } Dialect;

typedef struct {
    const char *file;
    int line, column;
} TextPosition;

typedef struct Expression Expression;
typedef struct Statement Statement;
typedef struct Routine Routine;
typedef struct Structure Structure;

typedef enum {
    TYPE_UNKNOWN,
    TYPE_INTEGER, /* also logicals, characters and enumerations */
    TYPE_REAL,    /* also the complex numbers of C and Fortran */
    TYPE_POINTER, /* also iterators, views and smart pointers */
    TYPE_ARRAY,
    TYPE_SEQUENCE,   /* a container that owns its elements and has random access */
    TYPE_COLLECTION, /* any other container */
    TYPE_STRUCTURE,
} TypeKind;

typedef struct Type Type;
struct Type {
    TypeKind kind;
    const char *name;         /* of a class, without its scope or arguments */
    const Type *element;      /* of a pointer, an array or a container */
    const Expression *extent; /* an array's length, or NULL */
    Structure *structure;
    const Routine *lambda; /* whose class it is */
    int bytes;             /* of a number, or of a class of C or C++ */
    bool is_signed;        /* surely, for an integer of C or C++ */
    bool is_unsigned;      /* likewise */
    bool is_enumeration;
    bool is_const;
    bool is_reference;
};

typedef enum {
    SCOPE_LOCAL,
    SCOPE_PARAMETER,
    SCOPE_STATIC, /* outlives every call, but no other file can name it */
    SCOPE_GLOBAL,
    SCOPE_MEMBER,
    SCOPE_UNKNOWN, /* its declaration was not found */
} SymbolScope;

typedef struct {
    const char *name;
    const char *link; /* the same for all declarations of one global; otherwise NULL */
    const Type *type;
    SymbolScope scope;
    TextPosition position;
    const Routine *owner;
    const Expression *initial;
    int64_t value; /* of an integer constant */
    bool has_value;
    bool is_thread_local;
    bool is_exported; /* declared for other files to use */
    bool is_overlaid; /* another name may stand for its storage */
    bool is_class_static;
    bool is_binding;   /* a structured one */
    bool is_procedure; /* declared `external` */
    bool is_unsized;   /* a Fortran array of assumed size */
} Symbol;

struct Structure {
    const char *name;
    GHashTable *members;      /* name -> Symbol, with the inherited ones */
    GPtrArray *methods;       /* of Routine, in C++ */
    const Structure *base;    /* the first */
    const char *library_base; /* the name of an ancestor whose text is not at hand, or NULL */
    bool resists_copying;
};

typedef enum {
    EXPRESSION_NUMBER, /* or any other literal */
    EXPRESSION_NAME,
    EXPRESSION_THIS,
    EXPRESSION_INDEX,  /* the array, then the subscripts */
    EXPRESSION_RANGE,  /* a Fortran section's bounds; none for a bare colon */
    EXPRESSION_MEMBER, /* `text` is "*" where a second operand points to a method */
    EXPRESSION_DEREFERENCE,
    EXPRESSION_ADDRESS,
    EXPRESSION_CALL, /* the callee, then the arguments */
    EXPRESSION_UNARY,
    EXPRESSION_BINARY,
    EXPRESSION_CHOICE,
    EXPRESSION_ASSIGN, /* `text` is the operator of a compound assignment, or NULL */
    EXPRESSION_CAST,
    EXPRESSION_LIST,
    EXPRESSION_NEW, /* the length, where there is one, then what the constructor takes */
    EXPRESSION_LAMBDA,
} ExpressionKind;

struct Expression {
    ExpressionKind kind;
    TextPosition position;
    TextPosition end;         /* just past its text, parentheses and all; line 0 where not known */
    const char *text;         /* a name, or an operator as C spells it */
    const char *spelling;     /* a name with its qualifiers */
    const char *macro;        /* that stands for all of it */
    const char *keyword;      /* of a Fortran argument */
    Expression *first, *next; /* its first operand, and the operand after this one */
    Symbol *symbol;           /* NULL for the name of a routine */
    const Type *type;         /* see expression_type(); for `new`, of what it makes */
    const Routine *lambda;
    /* What a call, its callee's name or a constructor's list resolves to, in C and C++. */
    Routine *function;        /* where that is the program's */
    const Routine *prototype; /* where it is the library's or the compiler's */
    bool is_virtual;          /* an override of `function` may run instead */
    int64_t value;            /* of an integer literal */
    bool has_value;
    int height;
    bool is_parenthesised;
};

typedef enum {
    STATEMENT_BLOCK,
    STATEMENT_EXPRESSION,
    STATEMENT_DECLARATION,
    STATEMENT_IF,
    STATEMENT_SWITCH,
    STATEMENT_CASE,
    STATEMENT_LOOP,
    STATEMENT_BREAK,
    STATEMENT_CONTINUE,
    STATEMENT_RETURN,
    STATEMENT_GOTO,
    STATEMENT_LABEL,
    STATEMENT_UNPARSED, /* `value` lists the variables that it names */
} StatementKind;

typedef enum { LOOP_FOR, LOOP_RANGE, LOOP_WHILE, LOOP_DO_WHILE, LOOP_CONCURRENT } LoopKind;

struct Statement {
    StatementKind kind;
    TextPosition position;
    int end_line;
    int end_column; /* just past its semicolon or brace; 0 where not known */
    Routine *routine;
    Statement *parent, *next;
    Statement *setup;        /* what comes before the first semicolon of a `for` or an `if` */
    Expression *value;       /* its condition, range, initial value or result */
    Expression *step;        /* of a `for` */
    Statement *body;         /* a block's first statement */
    Statement *otherwise;    /* the `else` branch */
    const Statement *target; /* the construct that a break or continue belongs to */
    Symbol *symbol;          /* the variable declared or initialised, or a range loop's */
    const char *label;       /* also "default" for that case */
    const char *caught;      /* a handler's type, or "..."; it is the `else` of its `try` */
    LoopKind loop;
    bool starts_line;      /* nothing is before it on its line, in a macro or outside */
    bool ends_line;        /* nothing is after it on its last line; known for C and C++ */
    const char *directive; /* a loop's own pragma, or one inside it that forbids another */
};

struct Routine {
    const char *name; /* NULL for a lambda */
    const char *link; /* the same for all declarations of one C or C++ function */
    TextPosition position;
    int end_line;
    GPtrArray *parameters; /* of Symbol */
    const Type *result_type;
    Symbol *result; /* a Fortran function's result variable */
    Structure *structure;
    const Routine *host; /* the routine whose text holds this one */
    Statement *body;     /* NULL for a prototype */
    bool has_goto;
    bool forbids_directives; /* pure, elemental or constexpr */
    struct Unit *unit;
    /* The rest is for C and C++, where each instance of a template is a routine. */
    Routine *next_instance; /* of a generic lambda, which itself has no body */
    GPtrArray *overridden;  /* the links of the methods that it overrides */
    GHashTable *words;      /* a set of the names and keywords in its body */
    const char *fault;      /* why its body may be incomplete, with the remedy */
    bool is_library;
    bool is_const;
};

/* A name in text that the preprocessor left out, but that other compiler options would keep. */
typedef struct {
    const char *name;
    TextPosition position;
    bool is_written;
} HiddenName;

/* A source file with all that it includes. It owns every node. */
typedef struct Unit {
    Dialect dialect;
    GPtrArray *routines;        /* of Routine, without lambdas */
    GPtrArray *loops;           /* of Statement */
    GPtrArray *pointed_methods; /* the Routines of the methods whose address is taken */
    GArray *tokens;             /* of Token; in C and C++, only words and pragmas */
    GArray *hidden_names;       /* of HiddenName */
    GArray *guessed_branches;   /* of TextPosition: text that other options would leave out */
    GHashTable *globals;        /* name -> Symbol */
    GHashTable *modules;        /* a Fortran module's name -> a table of its variables */
    GPtrArray *aliases;         /* pairs of names: a generic or bound name, then a procedure's */
    const char *fault;          /* why any routine may be incomplete, with the remedy */
    bool has_errors;            /* clang reported some, though perhaps harmless ones */
    GPtrArray *blocks, *arrays, *tables;
} Unit;

/* Finds the text of an included file or a used module, and sets `path` to its interned path. */
typedef struct {
    GBytes *(*find)(void *context, const char *includer, const char *name, const char **path);
    void *context;
    const char *prelude; /* a definition that stands for the command line's, or NULL */
} IncludeFinder;

/* Deeper trees are not parsed, so that the passes may recurse. */
enum { SYNTAX_MAX_DEPTH = 400 };

Unit *unit_new(Dialect dialect);
void unit_free(Unit *unit);
/* These three return zeroed or empty things that live as long as the unit. */
void *unit_allocate(Unit *unit, size_t size);
GPtrArray *unit_array(Unit *unit);
GHashTable *unit_table(Unit *unit);
bool dialect_is_fortran(Dialect dialect);

Type *type_new(Unit *unit, TypeKind kind, const Type *element);
Type *type_copy(Unit *unit, const Type *type);
const Type *type_plain(TypeKind kind);
bool type_is_number(const Type *type);
/* Whether a clause can make and assign copies of it. */
bool type_is_copyable(const Type *type);
/* What a subscript or a dereference gives. */
const Type *type_element(const Type *type);
/* What is left once every subscript and dereference is applied. */
const Type *type_innermost(const Type *type);
Structure *structure_new(Unit *unit, const char *name);
Symbol *structure_member(const Structure *structure, const char *name);
bool structure_descends(const Structure *structure, const Structure *ancestor); /* or is it */
void structure_inherit(Structure *structure, const Structure *base);

Symbol *symbol_new(Unit *unit, const char *name, const Type *type, SymbolScope scope);
/* Whether it lasts only as long as a call. */
bool symbol_is_automatic(const Symbol *symbol);
/* The same pointer for all declarations of one variable. */
const void *symbol_identity(const Symbol *symbol);
Routine *routine_new(Unit *unit, const char *name, TextPosition position);
/* Why its tree may be incomplete, or NULL. */
const char *routine_fault(const Routine *routine);
/* Whether a position is on one of its lines. */
bool routine_holds(const Routine *routine, TextPosition position);

Expression *expression_new(Unit *unit, ExpressionKind kind, const char *text,
                           TextPosition position);
Expression *expression_number(Unit *unit, int64_t value, TextPosition position);
Expression *expression_name(Unit *unit, Symbol *symbol, TextPosition position);
/* A node with one or two operands, at the position of the first. */
Expression *expression_of(Unit *unit, ExpressionKind kind, const char *text, Expression *first,
                          Expression *second);
/* Gathers operands in order. */
typedef struct {
    Expression *parent, *last;
} OperandList;
void operands_append(OperandList *list, Expression *operand);

Statement *statement_new(Unit *unit, StatementKind kind, TextPosition position);
typedef struct {
    Statement *block, *last;
} StatementList;
void statements_append(StatementList *list, Statement *statement);
bool statement_holds(const Statement *statement, TextPosition position);
bool statement_is_inside(const Statement *statement, const Statement *ancestor); /* or is it */

/* Whether `word` is one of the space-separated `words`. It may be NULL. */
bool word_in(const char *word, const char *words);
