/* One change to one line of a source file. */
#pragma once

#include <glib.h>

typedef enum { EDIT_ABOVE, EDIT_REPLACE, EDIT_BELOW } EditKind;

/* Each line of the text takes the indentation of the line that is edited. */
typedef struct {
    int line;
    EditKind kind;
    char *text;       /* NULL deletes the line that it replaces */
    const char *file; /* interned; NULL for the one that holds the step */
    int indent_line;  /* whose indentation the text takes instead; or 0 */
} LineEdit;

/* The array takes over their texts. */
GArray *line_edits_new(const LineEdit *edits, guint count);
