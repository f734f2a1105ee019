/* Values that Jansson would refuse, and printing. */
#include "cli/document.h"

#include <glib.h>
#include <math.h>
#include <unistd.h>

enum { JSON_DIGITS = 9 };
static const double LARGEST_WHOLE = 1e15;

json_t *document_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    g_autofree char *mended = string ? NULL : g_utf8_make_valid(text, -1);
    return string ? string : json_string(mended);
}

json_t *document_number(double value)
{
    if (!isfinite(value))
        return json_null();
    return value == floor(value) && fabs(value) < LARGEST_WHOLE ? json_integer((json_int_t)value)
                                                                : json_real(value);
}

void document_print(json_t *document)
{
    size_t form = isatty(STDOUT_FILENO) ? JSON_INDENT(2) : JSON_COMPACT;
    g_autofree char *text = json_dumps(document, form | JSON_REAL_PRECISION(JSON_DIGITS));
    puts(text);
    json_decref(document);
}
