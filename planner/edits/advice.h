/* What is asked about a loop, and the pragma or the change that answers it. */
#pragma once

#include "planner/edits/line_edit.h"
#include "planner/edits/sharing_class.h"
#include "profile/profile.h"
#include "profile/task_layout.h"

typedef struct {
    int line;
    const Finding *finding;
} NestedLoop;

/* The iterations of a nest that one thread runs between two synchronisations. */
typedef struct {
    int rows, columns;
} Tile;

typedef struct {
    const char *file;
    int line;
    const Finding *finding;   /* over all the loop's contexts */
    const NestedLoop *nested; /* the loops inside it in the same function, for collapse */
    size_t nested_count;
    int cores;
    /* The lines of the loops around it in the same function, then 0; NULL where not known. */
    const int *enclosing_lines;
    double entry_seconds;       /* as measured; 0 where not known */
    double iteration_seconds;   /* likewise; without it there is no rewrite */
    bool has_openmp;            /* the recorded program is known to be built with it */
    Tile tile;                  /* that would suit a wavefront; zeros where none would */
    const char *const *assumed; /* the names to take as dealt with, then NULL; may be NULL */
    /* Where the loop's time goes, in its hottest context; both NULL where that is not known. */
    const Profile *profile;
    const Region *region;
} AdviceRequest;

/* How an edit, a clause or the programmer deals with one thing that iterations share. The strings
 * are interned. */
typedef struct {
    const char *name; /* NULL where it has none */
    const char *text; /* a clause */
    SharingClass class;
    SourcePosition place; /* of a store to it; line 0 where not known */
    bool is_written;      /* by a patch, once all else is dealt with */
} Fix;

/* Edits after which a loop is parallel, though its iterations share something. */
typedef struct {
    GArray *fixes;         /* of Fix; NULL where there is no rewrite */
    GPtrArray *per_thread; /* the interned names that become threadprivate in the whole program */
    double serial_share;   /* of the loop's time, what only one thread can do at once */
    bool is_ordered;
    bool is_assumed; /* it rests on a change by hand, and has no edits */
} Rewrite;

/* A pragma is one line, except where Fortran's limit on length forces continuation lines. */
typedef struct {
    char *pragma;          /* goes above the loop; NULL where the source must change first */
    char *change;          /* why there is no pragma, and what to do; NULL where there is one */
    GArray *edits;         /* of LineEdit, what a patch does beside the pragma; may be NULL */
    char *note;            /* a caution that goes with the pragma, or NULL */
    Rewrite rewrite;       /* what those edits achieve, unless they make a wavefront */
    int collapse;          /* the loops that the pragma spreads over threads: 1 or more */
    bool balanced;         /* its iterations are even, or its schedule evens them out */
    bool scatters;         /* each iteration stores to a shared cell that data picks */
    bool is_reversible;    /* its pragma holds, and divides it alike, in either direction */
    bool can_share_region; /* its pragma means the same inside a region with other loops */
    bool is_descending_wavefront;
    bool is_fixed_form; /* its directive must begin in the first column */
    TaskLayout *layout; /* the tasks that a function's text allows, or NULL */
} Advice;

/* Two loops of which one follows the other with nothing between them. */
typedef struct {
    int first_line, last_line; /* where the earlier starts, and the later ends; zeros for no pair */
} Neighbours;

/* How the iterations of a loop divide one array. */
typedef struct {
    const void *array; /* the same for all loops that name the variable */
    uint64_t stride;   /* equal for two loops that run along the same dimension in the same way */
    bool is_written;
} Split;

/* Whether a patch can carry it out. */
bool advice_is_ready(const Advice *advice);
void advice_clear(Advice *advice);
