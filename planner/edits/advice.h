/* Turns what the analysis found about a loop into an OpenMP pragma, or into the change that the
 * source needs first. */
#pragma once

#include "planner/edits/line_edit.h"
#include "profile/finding.h"

/* Holds source files, each parsed on first use. It belongs to one thread. */
typedef struct Adviser Adviser;

Adviser *adviser_new(void);
void adviser_free(Adviser *adviser);
/* The text is borrowed and must outlive the adviser. Add every file that the profile holds:
 * headers and other files declare the variables, macros and functions that a loop names. */
void adviser_add_source(Adviser *adviser, const char *path, const char *text, size_t length);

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
    double entry_seconds; /* as measured; 0 where not known */
    bool has_openmp;      /* the recorded program is known to be built with it */
    Tile tile;            /* that would suit a wavefront; zeros where none would */
} AdviceRequest;

/* A pragma is one line, except where Fortran's limit on length forces continuation lines. */
typedef struct {
    char *pragma;       /* goes above the loop; NULL where the source must change first */
    char *change;       /* why there is no pragma, and what to do; NULL where there is one */
    GArray *edits;      /* of LineEdit, what a patch does beside the pragma; may be NULL */
    char *note;         /* a caution that goes with the pragma, or NULL */
    int collapse;       /* the loops that the pragma spreads over threads: 1 or more */
    bool balanced;      /* its iterations are even, or its schedule evens them out */
    bool scatters;      /* each iteration stores to a shared cell that data picks */
    bool is_reversible; /* its pragma holds, and divides it alike, in either direction */
    bool is_descending_wavefront;
    bool is_fixed_form; /* its directive must begin in the first column */
} Advice;

/* Takes a loop of any verdict: a doacross or serial one gets a `change`. */
Advice adviser_advise(Adviser *adviser, const AdviceRequest *request);
/* Adds the edit that makes an advised loop count down, and says whether there was one. */
bool adviser_reverse(Adviser *adviser, const char *file, int line, Advice *advice);

/* What the text shows that a parallel verdict leaves out. The strings are interned, or NULL. */
typedef struct {
    const char *dependence; /* as a reason */
    const char *total;      /* a variable that the iterations reduce into */
} Objection;

Objection adviser_object(Adviser *adviser, const char *file, int line, const Finding *finding);

/* How the iterations of a loop divide one array. */
typedef struct {
    const void *array; /* the same for all loops that name the variable */
    uint64_t stride;   /* equal for two loops that run along the same dimension in the same way */
    bool is_written;
} Split;

/* The Splits of the loop at a line, in an array that the caller unrefs. */
GArray *adviser_splits(Adviser *adviser, const char *file, int line);
/* Whether a patch can carry it out. */
bool advice_is_ready(const Advice *advice);
void advice_clear(Advice *advice);
