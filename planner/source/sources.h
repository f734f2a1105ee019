/* The source files of a program, each parsed when it is first needed. */
#pragma once

#include "planner/source/options.h"

typedef struct Sources Sources;

Sources *sources_new(void);
void sources_free(Sources *sources);
/* The text is borrowed. */
void sources_add(Sources *sources, const char *path, const char *text, size_t length);
/* The options that a file was compiled with, as in SourceFile. */
void sources_set_options(Sources *sources, const char *path, const char *options, bool has_macros);
bool sources_has(const Sources *sources, const char *path);
/* Compilers end a line at a carriage return by itself, and tools that take a patch do not. */
bool sources_has_bare_return(const Sources *sources, const char *path);
/* A copy of one line without its ending; empty where there is no such line. */
char *sources_line(const Sources *sources, const char *path, int line);
/* The same for a run of lines, with the endings between them. */
char *sources_lines(const Sources *sources, const char *path, int first, int last);
Dialect dialect_of_path(const char *path);
/* The same files, as a build with that option reads them. They last as long as `sources`. */
Sources *sources_under(Sources *sources, Option option);
/* Why the tree of the code at a line may be incomplete, with the remedy; or NULL. */
const char *sources_fault_at(Sources *sources, const char *path, int line);
/* The same for any code that has been searched for a word since the last call. */
const char *sources_take_fault(Sources *sources);

/* The caller unrefs each of these arrays. */

/* The loop Statements that begin on a line, outermost first. */
GPtrArray *sources_loops_at(Sources *sources, const char *path, int line);
/* The same loop, as each other instance of its template and each other file that includes it
 * has it. */
GPtrArray *sources_twins_of(Sources *sources, const Statement *loop);
/* The Options that could change what a piece of the text means: none, where the macros of a
 * unit's build are known. */
GArray *sources_options_for(Sources *sources, const Unit *unit, const char *text);
/* The Units that may hold a word, with `home` first. */
GPtrArray *sources_units_with(Sources *sources, Unit *home, const char *word);
/* The Routines of a name, with prototypes. Other files count where `home` has no body for it. */
GPtrArray *sources_routines_named(Sources *sources, Unit *home, const char *name);
/* The Routines that a call of a C or C++ function may run, from whichever file has the text. */
GPtrArray *sources_bodies_of(Sources *sources, const Routine *function, bool is_virtual);
/* The Routines whose bodies may hold a word. */
GPtrArray *sources_routines_with(Sources *sources, Unit *home, const char *word);
/* Calls back for each call that names a routine. */
void sources_visit_calls(Sources *sources, const Routine *routine,
                         void (*visit)(const Expression *call, void *context), void *context);
/* The Units of every language, or none where no file's raw text matches a caseless pattern. */
GPtrArray *sources_units_if(Sources *sources, const char *pattern);

typedef enum { SOURCES_FORTRAN, SOURCES_ALL } SourceChoice;

/* Where a caseless pattern first matches a file's raw text; line 0 for nowhere. */
TextPosition sources_search(const Sources *sources, SourceChoice choice, const char *pattern);
