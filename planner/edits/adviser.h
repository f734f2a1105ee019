/* Turns what the analysis found about a loop into an OpenMP pragma, or into the change that the
 * source needs first. */
#pragma once

#include "planner/edits/advice.h"

/* Holds source files, each parsed on first use. It belongs to one thread. */
typedef struct Adviser Adviser;
Adviser *adviser_new(void);
void adviser_free(Adviser *adviser);
/* The text is borrowed and must outlive the adviser. Add every file that the profile holds:
 * headers and other files declare the variables, macros and functions that a loop names. */
void adviser_add_source(Adviser *adviser, const char *path, const char *text, size_t length);
/* Says how a file that has been added was compiled, as SourceFile does. */
void adviser_set_options(Adviser *adviser, const char *path, const char *options, bool has_macros);

/* Takes a loop of any verdict: a doacross or serial one gets a `change`. */
Advice adviser_advise(Adviser *adviser, const AdviceRequest *request);
/* The same for a function, whose calls may become tasks. */
Advice adviser_advise_tasks(Adviser *adviser, const AdviceRequest *request);
/* Adds the edit that makes an advised loop count down, and says whether there was one. */
bool adviser_reverse(Adviser *adviser, const char *file, int line, Advice *advice);
/* The distance between a loop's bounds, as source text that the caller frees; or NULL. */
char *adviser_extent(Adviser *adviser, const char *file, int line);
/* The loop at a line, with the one before it. */
Neighbours adviser_neighbours(Adviser *adviser, const char *file, int line);

/* What the text shows that a parallel verdict leaves out. The strings are interned, or NULL. */
typedef struct {
    const char *dependence; /* as a reason */
    const char *total;      /* a variable that the iterations reduce into */
} Objection;

Objection adviser_object(Adviser *adviser, const char *file, int line, const Finding *finding);

/* What could be done about each thing that it shares, as an array of Fix that the caller unrefs. */
GArray *adviser_list_fixes(Adviser *adviser, const AdviceRequest *request);
/* Whether the loop at a line may use a shared variable of that interned name. */
bool adviser_may_use(Adviser *adviser, const char *file, int line, const char *name);
/* The Splits of the loop at a line, in an array that the caller unrefs. */
GArray *adviser_splits(Adviser *adviser, const char *file, int line);
