#include "planner/edits/sentences.h"

char *sentence_of(const char *clause)
{
    return g_strdup_printf("%c%s.", g_ascii_toupper(clause[0]), clause + 1);
}

char *sentences_of(const GPtrArray *clauses)
{
    GString *text = g_string_new(NULL);
    for (guint index = 0; index < clauses->len; index++) {
        g_autofree char *sentence = sentence_of(clauses->pdata[index]);
        g_string_append_printf(text, "%s%s", index ? " " : "", sentence);
    }
    return g_string_free(text, clauses->len == 0);
}
