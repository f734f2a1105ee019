/* Rewrites some whole lines of C or C++, by changes at positions in them. The caller frees each
 * string that is returned. */
#pragma once

#include "planner/edits/line_edit.h"
#include "planner/source/sources.h"

typedef struct {
    const char *file;
    int first_line, last_line;
    char *text;       /* without carriage returns */
    char *indent;     /* of its first line */
    const char *step; /* one level of indentation */
    GArray *changes;
} Passage;

Passage passage_new(const Sources *sources, const Statement *first, const Statement *last);
void passage_clear(Passage *passage);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Passage, passage_clear)

/* Whether the statements have their lines to themselves, and those can be moved and indented. */
bool passage_is_whole(const Passage *passage, const Statement *first, const Statement *last);
char *passage_text(const Passage *passage, TextPosition from, TextPosition to);
/* The lines of `text` after the first take the indentation of the line at `from`. */
void passage_replace(Passage *passage, TextPosition from, TextPosition to, const char *text);
/* Puts whole lines before a statement, which then starts a line. */
void passage_precede(Passage *passage, const Statement *statement, const char *lines);
/* `text` takes the place of all from a statement to `end`, and starts a line. */
void passage_substitute(Passage *passage, const Statement *statement, TextPosition end,
                        const char *text);
/* Puts whole lines after a statement of a block. */
void passage_append(Passage *passage, const Statement *statement, const char *lines);
/* With its changes, which are then forgotten, and less the first line's indentation. */
char *passage_render(Passage *passage);
/* Appends the LineEdits that turn the passage into a text like that. */
void passage_become(const Passage *passage, const char *text, GArray *edits);

/* Each line with one more level of indentation. */
char *passage_indented(const Passage *passage, const char *text);
/* A statement's text from the second line on has the indentation of its first taken away. */
char *passage_statement_text(const Passage *passage, TextPosition from, TextPosition to);
