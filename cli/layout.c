/* Aligns columns and wraps prose. */
#include "cli/layout.h"

#include <string.h>

/* One overlong cell, such as a template's name, pushes its own row out but no other. */
enum { PAGE_COLUMNS = 100, WIDEST_COLUMN = 48, COLUMN_GAP = 2 };

typedef struct {
    char *text;
    int width;
    Style style;
} Cell;

struct Layout {
    const char *alignment;
    GArray *cells;
};

#define FORMAT_SAFELY(result, format)                                 \
    va_list arguments;                                                \
    va_start(arguments, format);                                      \
    g_autofree char *formatted = g_strdup_vprintf(format, arguments); \
    va_end(arguments);                                                \
    (result) = terminal_safe(formatted)

Layout *layout_new(const char *alignment)
{
    Layout *layout = g_new(Layout, 1);
    *layout = (Layout){alignment, g_array_new(FALSE, FALSE, sizeof(Cell))};
    return layout;
}

void layout_cell(Layout *layout, Style style, const char *format, ...)
{
    Cell cell = {.style = style};
    FORMAT_SAFELY(cell.text, format);
    cell.width = terminal_width(cell.text);
    g_array_append_val(layout->cells, cell);
}

void layout_header(Layout *layout, const char *titles)
{
    g_auto(GStrv) words = g_strsplit(titles, "|", -1);
    for (char **word = words; *word; word++)
        layout_cell(layout, STYLE_BOLD, "%s", *word);
}

static void print_styled(int indent, Style style, const char *text)
{
    if (style == STYLE_PLAIN)
        printf("%*s%s", indent, "", text);
    else
        printf("%*s%s%s%s", indent, "", terminal_style(stdout, style), text,
               terminal_style(stdout, STYLE_PLAIN));
}

void layout_print(Layout *layout, int indent)
{
    size_t columns = strlen(layout->alignment);
    g_autofree int *widths = g_new0(int, columns);
    for (guint i = 0; i < layout->cells->len; i++) {
        int width = g_array_index(layout->cells, Cell, i).width;
        widths[i % columns] = MAX(widths[i % columns], MIN(width, WIDEST_COLUMN));
    }
    int gap = indent;
    for (guint i = 0; i < layout->cells->len; i++) {
        const Cell *cell = &g_array_index(layout->cells, Cell, i);
        int padding = MAX(widths[i % columns] - cell->width, 0);
        gap += layout->alignment[i % columns] == 'r' ? padding : 0;
        if (*cell->text) {
            print_styled(gap, cell->style, cell->text);
            gap = 0;
        }
        gap += COLUMN_GAP + (layout->alignment[i % columns] == 'r' ? 0 : padding);
        if ((i + 1) % columns == 0) {
            putchar('\n');
            gap = indent;
        }
        g_free(cell->text);
    }
    g_array_unref(layout->cells);
    g_free(layout);
}

void layout_line(int indent, Style style, const char *format, ...)
{
    g_autofree char *text = NULL;
    FORMAT_SAFELY(text, format);
    print_styled(indent, style, text);
    putchar('\n');
}

void layout_paragraph(int indent, Style style, const char *format, ...)
{
    g_autofree char *text = NULL;
    FORMAT_SAFELY(text, format);
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    int column = 0;
    for (char **word = words; *word; word++) {
        int width = terminal_width(*word);
        if (column && column + 1 + width > PAGE_COLUMNS) {
            putchar('\n');
            column = 0;
        }
        int gap = column ? 1 : indent;
        print_styled(gap, style, *word);
        column += gap + width;
    }
    putchar('\n');
}
