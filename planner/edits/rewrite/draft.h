/* A rewrite in the making. Each kind of edit takes the accesses and dependences that it deals with
 * out of the draft; what is left at the end must pass as a plain parallel loop. */
#pragma once

#include "planner/accesses/trace.h"
#include "planner/edits/advice.h"

/* Where text goes, from the top of the rewritten loop down. */
typedef enum {
    SPOT_BEFORE,  /* the parallel region */
    SPOT_OPENING, /* each thread runs this before its iterations */
    SPOT_CLOSING, /* and this once all have ended */
    SPOT_AFTER,
    SPOT_COUNT,
} Spot;

typedef struct {
    Sources *sources;
    const AdviceRequest *request;
    const Statement *loop;
    Dialect dialect;
    const char *indent;
    Trace *trace;    /* of the accesses that are left */
    Finding finding; /* with the dependences that are left */

    GArray *edits;                /* of LineEdit */
    GArray *splices;              /* of Splice */
    GPtrArray *spots[SPOT_COUNT]; /* of text */
    GString *region_clauses, *loop_clauses;
    GPtrArray *names;      /* interned: those that it declares */
    GPtrArray *unshared;   /* the TracedVariables that may take no further clause */
    GPtrArray *per_thread; /* the interned names that it makes threadprivate */
    GArray *fixes;         /* of Fix */
    GPtrArray *notes;

    GPtrArray *guarded; /* the Statements that have a directive */

    bool is_ordered, is_walked;
    bool may_be_aliased;     /* an access that is left may reach what an edit took for its own */
    bool is_assumed;         /* something is taken to be dealt with by hand */
    bool closes_body;        /* it has given the loop's body an opening brace */
    bool needs_rising_order; /* of each thread's iterations */
    double serial_share;     /* of the loop's time, what only one thread can do at once */
    int hand_offs;           /* the times that an iteration waits for another core's cache */
} Draft;

/* A change within one line. */
typedef struct {
    TextPosition from;
    int to_column;
    char *text;
} Splice;

Draft draft_new(Sources *sources, const AdviceRequest *request, const Statement *loop);
void draft_clear(Draft *draft);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

/* An interned name like `stem` that the source does not use. */
const char *draft_name(Draft *draft, const char *stem);
void draft_add(Draft *draft, Spot spot, const char *format, ...) G_GNUC_PRINTF(3, 4);
void draft_add_fix(Draft *draft, SharingClass class, const char *name, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
/* As the dialect spells it, from the word after `omp` on. Interned. */
const char *draft_directive(const Draft *draft, const char *words);

/* The word that declares a variable with the type of its first value. */
const char *draft_deduced_type(const Draft *draft);
/* Declares a pointer to a variable above the parallel region, and returns its name. */
const char *draft_point_to(Draft *draft, const char *variable);
/* False where the statement was claimed before. */
bool draft_claim_statement(Draft *draft, const Statement *statement);

/* Whether the source has one of the space-separated words outside its comments. */
bool draft_source_has(const Draft *draft, const char *words);

/* Whether lines can be put around it. */
bool draft_can_wrap(const Draft *draft, const Statement *statement);
void draft_put_before(Draft *draft, const Statement *statement, const char *text);
/* The text is indented like `first`. */
void draft_put_after(Draft *draft, const Statement *statement, const Statement *first,
                     const char *text);
void draft_put_line(Draft *draft, TextPosition position, EditKind kind, const char *text);
void draft_splice(Draft *draft, TextPosition from, int to_column, const char *text);
void draft_delete(Draft *draft, const Statement *statement);
/* Turns the splices into edits, and hands all of those over. */
GArray *draft_take_edits(Draft *draft);
