/* One function whose calls may become tasks, and the groups of statements that hold them. */
#pragma once

#include "planner/accesses/trace.h"

/* What becomes of a spawned call's result. */
typedef enum {
    RESULT_IN_TASK,  /* the whole statement is the task */
    RESULT_DECLARED, /* it initialises a variable, which is declared earlier instead */
    RESULT_DEFERRED, /* it goes to a temporary, and the statement runs after the wait */
    RESULT_LISTED,   /* it joins a list, which the loop's tail goes through after the wait */
} ResultKind;

typedef struct {
    const Expression *call;
    const Routine *callee;      /* or NULL */
    const Statement *statement; /* the simple one that makes the call */
    const Statement *top;       /* the group's own, that holds it */
    ResultKind result;
    /* For RESULT_DECLARED; for RESULT_LISTED, the variable that takes the result, or NULL. */
    const Symbol *variable;
    const Statement *tail_end; /* for RESULT_LISTED: the last statement that needs the result */
    bool ends_group;           /* the rest of its statement may need every earlier task */
    /* Of Symbol, for its clauses. A reference that each trip binds anew is passed as a pointer. */
    GPtrArray *shared, *copied, *rebound;
} Member;

/* An array behind a parameter, of which each task takes a copy. */
typedef struct {
    const Symbol *parameter; /* NULL where there is none */
    const Symbol *length;    /* another parameter, or NULL where that is `capacity` */
    int capacity;
} Board;

/* One loop, or a run of statements in a block. */
typedef struct {
    const Statement *first, *last;
    bool is_loop;
    GArray *members;          /* of Member */
    GPtrArray *atomics;       /* of Statement: updates of the function's own variables */
    GPtrArray *wide_atomics;  /* and of others, which tasks at any depth may make */
    const Expression *choice; /* a `?:` that has all the calls on one side, or NULL */
    bool is_chosen_if_true;
    Board board;
    GPtrArray *board_stores; /* of Statement */
} Group;

typedef struct {
    Sources *sources;
    const Routine *routine;
    GHashTable *leads_back;   /* the set of the names of routines that may call it */
    const GPtrArray *callees; /* the names of those that take much of its time */
    bool is_recursive;
    GPtrArray *groups;
    GHashTable *traces; /* by Statement or Expression */
    char *refusal;      /* the first reason why some calls are in no group */
} Tasking;

Group *group_new(const Statement *first, bool is_loop);
void group_free(Group *group);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Group, group_free)
void members_append(GArray *members, Member member);

static inline Member *member_at(const Group *group, guint index)
{
    return &g_array_index(group->members, Member, index);
}

/* Always false, for the caller to return. */
bool tasking_refuse(Tasking *tasking, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Both last as long as the tasking. `holder` is the statement around the expression. */
const Trace *tasking_trace(Tasking *tasking, const Statement *statement);
const Trace *tasking_trace_value(Tasking *tasking, const Statement *holder,
                                 const Expression *value);

/* Whether it is a variable or a parameter of the function itself, and no reference. */
bool tasking_owns(const Tasking *tasking, const Symbol *symbol);
/* A block that is no scope, but holds the variables of one declaration. */
bool is_declaration(const Statement *statement);
bool is_simple_statement(const Statement *statement);
bool is_before(TextPosition first, TextPosition second);
TextPosition end_of(const Statement *statement);
/* Each returns an array that the caller unrefs, in the order of a walk. One argument is NULL. */
GPtrArray *expressions_in(const Statement *statement, const Expression *expression);
GPtrArray *statements_in(const Statement *statement);
/* The Symbols that are named, each once. */
GPtrArray *symbols_in(const Statement *statement, const Expression *expression);
