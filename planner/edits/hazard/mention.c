/* Finds words and directives in all the text at hand. */
#include "planner/edits/hazard/mention.h"

#include "planner/source/token.h"

/* `words` is NULL for directives. */
static GArray *gather(Sources *sources, const char *pattern, const char *words)
{
    GArray *mentions = g_array_new(FALSE, FALSE, sizeof(Mention));
    g_autoptr(GPtrArray) units = sources_units_if(sources, pattern);
    for (guint outer = 0; outer < units->len; outer++) {
        const Unit *unit = g_ptr_array_index(units, outer);
        for (guint index = 0; unit->tokens && index < unit->tokens->len; index++) {
            const Token *token = &g_array_index(unit->tokens, Token, index);
            if (words ? token_is(token, words)
                      : token->kind == TOKEN_PRAGMA && g_str_has_prefix(token->text, "omp "))
                g_array_append_vals(mentions, &(Mention){token->text, token->position, unit}, 1);
        }
        for (guint index = 0; words && index < unit->hidden_names->len; index++) {
            const HiddenName *hidden = &g_array_index(unit->hidden_names, HiddenName, index);
            if (word_in(hidden->name, words))
                g_array_append_vals(mentions, &(Mention){hidden->name, hidden->position, unit}, 1);
        }
    }
    return mentions;
}

GArray *mentions_of_words(Sources *sources, const char *words)
{
    g_autofree char *pattern = g_strdelimit(g_strdup(words), " ", '|');
    return gather(sources, pattern, words);
}

GArray *mentions_of_directives(Sources *sources)
{
    return gather(sources, "(?:pragma\\W+|\\$)omp\\b|_Pragma", NULL);
}
