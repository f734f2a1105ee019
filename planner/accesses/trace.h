/* What one iteration of a loop does to each variable, as its text shows. */
#pragma once

#include "planner/accesses/print.h"
#include "planner/source/sources.h"

/* How a value or an address differs between the loop's iterations. */
typedef enum {
    VARIATION_NONE,    /* it is the same, or runs through the same values, in each */
    VARIATION_UNKNOWN, /* it depends on data */
    VARIATION_INDEXED, /* it moves in step with the loop's index */
} Variation;

/* What was surely written before an access, in the same iteration. */
typedef enum {
    COVER_NONE,
    COVER_PARTIAL, /* some of it, or all of it on a condition that is the same in each iteration */
    COVER_WHOLE,
} Cover;

typedef enum {
    USE_READ,
    USE_WRITE,
    USE_UPDATE, /* a statement that could be part of a reduction */
    USE_PASSED, /* to code that is not at hand, which may read or write it */
} UseKind;

typedef struct {
    UseKind kind;
    const char *path; /* from the variable, as in ".row>[*"; see trace/path.h */
    Variation variation;
    Print address;
    Cover cover;
    TextPosition position;
    int end_line;
    const Statement *statement; /* the innermost that holds it */
    const Statement *site;      /* likewise, in the loop's own routine */
    const Expression *via;      /* the call there that led to it; NULL for none */
    const Expression *target;   /* as written, for a write or an update; may be NULL */
    const char *operation;      /* of an update */
    const Expression *step;     /* of an update that adds or subtracts just this */
    bool subtracts;
    bool takes_nan;         /* as in Update */
    const Expression *term; /* the first that an update folds in, or a real one */
    bool is_uniform;        /* every iteration does it alike, or none does */
    bool is_unconditional;  /* every iteration does it just once */
    bool is_declaration;
    bool is_aliased; /* it goes by another name than the variable's */
} Use;

typedef struct {
    const Symbol *symbol;
    const char *spelling;
    GArray *uses;                 /* of Use, in order */
    bool is_shared;               /* it outlives an iteration */
    bool is_captured;             /* by a lambda outside the loop */
    Cover final_cover;            /* at the end of an iteration */
    TextPosition outside_mention; /* where code that no clause reaches names it; line 0 for none */
    GPtrArray *holders; /* the Symbols that were given its address; NULL stands for any memory */
} TracedVariable;

/* A call of a routine whose text is not at hand. `throw` and `stop` count as such. */
typedef struct {
    const char *name;
    const Expression *expression;
    const Statement *statement, *site; /* as in a Use */
    const Expression *via;
    const char *handled; /* the types that handlers inside the iteration catch, with spaces */
    bool is_method;
    bool is_opaque;  /* it is not the library's */
    bool is_uniform; /* every iteration makes it, or none does */
    bool is_ordered; /* an edit keeps it in the order of the iterations */
} ForeignCall;

/* One way into a routine whose text is at hand. */
typedef struct {
    const Routine *routine, *caller;
    const Expression *call;
    const Statement *site; /* as in a Use */
    const Expression *via;
    uint64_t varying; /* a bit for each parameter that may differ between iterations */
} RoutineEntry;

typedef struct {
    GPtrArray *variables; /* of TracedVariable, in order of first use */
    GArray *calls;        /* of ForeignCall */
    GPtrArray *routines;  /* the Routines whose text an iteration may run */
    GArray *entries;      /* of RoutineEntry */
    uint64_t stack_bytes; /* of an iteration's own variables, and of its deepest chain of calls */
    const char *unsized; /* a variable or a recursion that takes stack, but not how much; or NULL */
    const Routine *counter; /* a copy constructor that updates what its object points to, or NULL */
    const TracedVariable *index;
    const Statement *departure; /* one that leaves the loop early */
    const char *fault;          /* an obstacle that clang met, with its remedy */
    char *obstacle;             /* why the list may be incomplete */
    const char *opaque_callee;  /* one whose text is not at hand, and which is not the library's */
    bool may_keep_state;        /* it calls something that may mind the order of its calls */
    bool may_be_uneven;         /* its iterations may differ in the code that they run */
    bool may_use_reals;
    bool is_triangular; /* an inner loop's length follows the index */
} Trace;

void trace_free(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

/* Returns NULL where the variable is not used. */
const TracedVariable *trace_find(const Trace *trace, const Symbol *symbol);
/* Whether it names only variables that are declared outside the loop and not written in it. */
bool trace_is_fixed(const Trace *trace, const Expression *expression);
/* Whether a position is in the loop, or in a routine that it may run. */
bool trace_reaches(const Trace *trace, const Statement *loop, TextPosition position);
const ForeignCall *traced_call(const Trace *trace, guint index);
const Use *traced_use(const TracedVariable *variable, guint index);
bool use_writes(const Use *use);
