/* Tables and paragraphs on standard output. All text is made safe for the terminal here. */
#pragma once

#include "cli/terminal.h"

typedef struct Layout Layout;

/* `alignment` has a letter for each column: 'l' for left or 'r' for right. */
Layout *layout_new(const char *alignment);
/* Adds the next cell; rows fill from left to right. */
void layout_cell(Layout *layout, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Adds a bold cell for each word of a list such as "rank|location|kind". */
void layout_header(Layout *layout, const char *titles);
/* Prints the table and frees it. */
void layout_print(Layout *layout, int indent);

/* One line, however long. */
void layout_line(int indent, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* A paragraph, wrapped between words. */
void layout_paragraph(int indent, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
