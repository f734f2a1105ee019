/* What the parts of the tracer share.
 *
 * The walk is an abstract run of one iteration. It is made several times: a pass knows from the one
 * before which variables each inner loop changes and where each pointer may lead, so no inner loop
 * needs a fixed point of its own. */
#pragma once

#include "planner/accesses/flow.h"
#include "planner/source/update.h"

typedef struct Cell Cell;

typedef struct {
    Cell *cell;
    const char *path;
} Target;

enum { MAX_TARGETS = 8 };

/* A value, with the memory that it may point to; or, as a place, that memory itself. */
typedef struct {
    Variation variation;
    Print print;
    bool is_place;
    bool is_named; /* a place that was reached by its variable's own name */
    int target_count;
    Target targets[MAX_TARGETS];
    const Expression *callable; /* the lambda or the routine's name that it stands for */
} Term;

/* A variable in one calling context, or what one allocation returns. */
struct Cell {
    TracedVariable traced;
    Term value;
    Term bound;       /* the place that a reference stands for */
    Term ever;        /* all that it has been given */
    GPtrArray *paths; /* that any pass has written */
};

/* What earlier passes saw an inner loop do. */
typedef struct {
    GHashTable *assigned; /* a set of Cell */
    bool has_break;
} LoopMemory;

/* The gotos that lead to one label. */
typedef struct {
    Flow flow;
    guint assigned; /* the length of Walker.assigned at the first */
} Jumps;

typedef struct Frame {
    struct Frame *caller;
    const Routine *routine;
    const Expression *call;
    const Statement *site; /* that holds the call */
    GPtrArray *callees;    /* of Frame */
    GHashTable *cells;     /* a Symbol or an allocating Expression -> Cell */
    GHashTable *loops;     /* a Statement -> LoopMemory */
    GHashTable *routines;  /* a name -> its Routines */
    GHashTable *labels;    /* a label -> Jumps */
    Term self, result;
    Flow returned;
    int returns;
} Frame;

/* A loop or a switch that is open. */
typedef struct Construct {
    struct Construct *outer;
    const Statement *statement;
    Flow entered, broken, continued;
    guint assigned; /* the length of Walker.assigned at its start */
    bool has_default;
} Construct;

typedef struct {
    Sources *sources;
    Trace *trace;
    const Statement *loop;
    const Symbol *watched; /* for trace_around(); otherwise NULL */
    bool watched_is_held;  /* some variable has its address */
    GPtrArray *pool, *frames;
    GHashTable *shared;  /* a symbol's identity -> Cell */
    GHashTable *implied; /* the Routines and Structures that this pass walked without a call */
    Cell *self;
    Term exposed; /* all that has had its address turned into an integer */
    Frame *frame;
    Construct *construct;
    const Statement *statement;
    Flow flow;
    GPtrArray *assigned; /* of Cell, in order */
    int conditions;      /* the branches and inner loops that are open */
    int varying_conditions;
    int departures;    /* the jumps so far that leave more than the innermost construct */
    bool has_diverged; /* some iterations may have jumped past this point */
    bool has_learnt;   /* this pass found what the last did not know */
    size_t steps;
    int depth;
} Walker;

/* trace/memory.c */
void walker_obstacle(Walker *walker, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Makes an obstacle of a routine that clang could not read. */
void walker_check_text(Walker *walker, const Routine *routine);
/* Counts a step and one more level of `depth`, or returns false where either is spent. */
bool walker_enter(Walker *walker);
/* The statement of the loop's own routine that is running. For code that the text does not call,
 * such as a destructor, it is the loop itself. */
const Statement *walker_site(const Walker *walker);
/* The call in that statement which is running, or NULL. */
const Expression *walker_via(const Walker *walker);
bool walker_in_fortran(const Walker *walker);
Frame *walker_frame(Walker *walker, const Routine *routine, const Expression *call);
/* The cell of the current frame for a symbol or an allocation. */
Cell *walker_own_cell(Walker *walker, const void *key, const Symbol *symbol);
Cell *walker_cell(Walker *walker, const Symbol *symbol);
Term term_of_cell(Cell *cell);
Term term_merged(Walker *walker, Term left, const Term *right);
Term term_stepped(Term term, char kind, const char *text);
Term term_element(Term array, const char *subscript);
Term term_widened(Term term);
/* Adds a use of each target of the place, with the fields of `use` that only the caller knows. */
void walker_use(Walker *walker, const Term *place, Use use);
/* Returns a value unchanged. */
Term walker_load(Walker *walker, Term place, const Type *type);
void walker_store(Walker *walker, const Term *place, Term value, Use use);
void walker_bind(Walker *walker, const Symbol *symbol, Term initial, const Type *type);
/* Notes that a value which may be the watched variable's address leaves the routine. */
void walker_escape(Walker *walker, const Term *value);
/* Forgets the values of the cells that were assigned since `assigned` had that length. */
void walker_blur(Walker *walker, guint since);

/* trace/expression.c */
Term walk_expression(Walker *walker, const Expression *expression);
Term walk_value(Walker *walker, const Expression *expression);
void walk_update(Walker *walker, const Update *update);
/* The elements of an array or a container, or those beside what a pointer points to. */
Term walker_elements(Walker *walker, Term whole, const Type *type);

/* trace/call.c */
const GPtrArray *walker_routines_named(Walker *walker, const char *name);
Term walk_call(Walker *walker, const Expression *expression);

typedef struct {
    const Expression *call;
    const char *name;
    Term object;
    const Type *object_type; /* NULL where there is no object */
    GArray *arguments;       /* of Argument */
} Call;

typedef struct {
    const Expression *expression;
    const Type *type;
    Term term;
} Argument;

void call_add_argument(Walker *walker, Call *call, const Expression *expression);
const Argument *call_argument(const Call *call, guint index);
/* Walks a lambda or a routine that a library routine is given, on any of `elements`. */
void walk_callback(Walker *walker, const Call *call, const Expression *callable, Term elements);

/* Walks a routine, unless it has no text or is being walked. */
void walk_body(Walker *walker, const Call *call, const Routine *routine);
/* Walks a routine that may run, beside whatever else the expression does. */
void walk_possible(Walker *walker, const Call *call, const Routine *routine);

/* trace/implicit.c: C++ code that runs without being named. */
/* The destructor of a type, and all that may make, copy or end its parts. */
void walk_lifetime(Walker *walker, const Type *type);
/* The same, with the constructors and assignments of the type itself. */
void walk_any_lifetime(Walker *walker, const Type *type);
/* A list whose `function` is a constructor. */
Term walk_construction(Walker *walker, const Expression *list);
/* A pointer or a reference in the object that is being constructed or destroyed; otherwise NULL. */
Cell *walker_built_member(Walker *walker, const Symbol *member);
/* The routines that are called from text which the preprocessor left out on a guess. */
void walk_hidden_calls(Walker *walker);

/* trace/library.c: a call with no text. `prototype` may be NULL. */
Term walk_foreign_call(Walker *walker, const Call *call, const Routine *prototype);
/* Takes all that the arguments reach to be read, and written unless it is constant. */
Term walker_pass_arguments(Walker *walker, const Call *call, const Routine *prototype);

/* trace/container.c */
Term walk_foreign_method(Walker *walker, const Call *call, const Routine *prototype);

/* trace/statement.c */
void walk_statement(Walker *walker, const Statement *statement);
/* Opens code that only some iterations may run, and returns what closes it. */
typedef struct {
    guint assigned;
    bool is_varying;
} Condition;
Condition walker_open(Walker *walker, bool is_varying);
void walker_close(Walker *walker, Condition condition);
/* Walks the head of a counted or range loop and gives its index that variation. Returns whether
 * its length varies. */
bool walk_loop_head(Walker *walker, const Statement *loop, Variation index);
