/* Defines and expands the C preprocessor's macros. */
#include "planner/source/c/macro.h"

#include "planner/source/c/lexer.h"

#include <string.h>

enum { MAX_EXPANDED_TOKENS = 4 * 1000 * 1000, MAX_EXPANSION_DEPTH = 200 };

typedef struct {
    GPtrArray *parameters; /* names; NULL where it takes no parentheses */
    bool is_variadic;
    bool is_expanding;
    GArray *body; /* of Token */
} Macro;

struct Macros {
    GHashTable *table; /* name -> Macro */
    size_t expanded_tokens;
    int depth;
};

static void macro_free(gpointer data)
{
    Macro *macro = data;
    g_clear_pointer(&macro->parameters, g_ptr_array_unref);
    g_array_unref(macro->body);
    g_free(macro);
}

Macros *macros_new(void)
{
    Macros *macros = g_new0(Macros, 1);
    macros->table = g_hash_table_new_full(NULL, NULL, NULL, macro_free);
    return macros;
}

void macros_free(Macros *macros)
{
    g_hash_table_unref(macros->table);
    g_free(macros);
}

static void read_parameters(Macro *macro, TokenCursor *line)
{
    macro->parameters = g_ptr_array_new();
    while (!cursor_done(line) && !cursor_accept(line, ")")) {
        bool is_named = cursor_at_word(line);
        const char *name = cursor_next(line)->text;
        if (is_named)
            macro->is_variadic = cursor_accept(line, "...");
        else if (word_in(name, "..."))
            macro->is_variadic = true;
        else
            continue;
        g_ptr_array_add(macro->parameters,
                        (gpointer)(is_named ? name : g_intern_static_string("__VA_ARGS__")));
    }
}

void macros_define(Macros *macros, TokenCursor line)
{
    const char *name = cursor_next(&line)->text;
    Macro *macro = g_new0(Macro, 1);
    if (!cursor_peek(&line, 0)->follows_space && cursor_accept(&line, "("))
        read_parameters(macro, &line);
    macro->body = g_array_new(FALSE, FALSE, sizeof(Token));
    g_array_append_vals(macro->body, line.tokens + line.at, line.end - line.at);
    g_hash_table_insert(macros->table, (gpointer)name, macro);
}

void macros_undefine(Macros *macros, const char *name)
{
    g_hash_table_remove(macros->table, name);
}

bool macros_has(const Macros *macros, const char *name)
{
    return g_hash_table_contains(macros->table, name);
}

bool macros_overflowed(const Macros *macros)
{
    return macros->expanded_tokens > MAX_EXPANDED_TOKENS;
}

/* Returns an array of TokenCursor. Only parentheses hide a comma from the preprocessor. */
static GArray *read_arguments(const Macro *macro, TokenCursor *input)
{
    GArray *arguments = g_array_new(FALSE, FALSE, sizeof(TokenCursor));
    cursor_next(input);
    TokenCursor argument = *input;
    for (int open = 1; open > 0 && !cursor_done(input);) {
        argument.end = input->at;
        const Token *token = cursor_next(input);
        open += token_is(token, "(") - token_is(token, ")");
        bool takes_rest = macro->is_variadic && arguments->len + 1 >= macro->parameters->len;
        if (open == 0 || (open == 1 && !takes_rest && token_is(token, ","))) {
            g_array_append_val(arguments, argument);
            argument.at = input->at;
        }
    }
    return arguments;
}

/* Joins the token at `seam` to the one before it. */
static void paste(GArray *tokens, guint seam)
{
    if (seam == 0 || seam >= tokens->len)
        return;
    Token *left = &g_array_index(tokens, Token, seam - 1);
    g_autofree char *joined = g_strconcat(left[0].text, left[1].text, NULL);
    g_autoptr(GArray) relexed = c_lex(NULL, joined, strlen(joined));
    if (relexed->len != 1)
        return;
    left->kind = g_array_index(relexed, Token, 0).kind;
    left->text = g_array_index(relexed, Token, 0).text;
    g_array_remove_index(tokens, seam);
}

static void substitute(Macros *macros, const Macro *macro, const GArray *arguments,
                       TextPosition position, GArray *output)
{
    TokenCursor body = {.tokens = (Token *)macro->body->data, .end = macro->body->len};
    while (!cursor_done(&body)) {
        bool is_pasted = cursor_accept(&body, "##");
        bool is_quoted = arguments && cursor_accept(&body, "#");
        Token token = *cursor_next(&body);
        token.position = position;
        token.is_from_macro = true;
        guint seam = output->len;
        guint index = 0;
        if (is_quoted) {
            token.kind = TOKEN_STRING;
            g_array_append_val(output, token);
        } else if (!arguments || !g_ptr_array_find(macro->parameters, token.text, &index)) {
            g_array_append_vals(output, &token, token.kind != TOKEN_END);
        } else if (index < arguments->len) {
            TokenCursor argument = g_array_index(arguments, TokenCursor, index);
            if (is_pasted || cursor_at(&body, "##"))
                g_array_append_vals(output, argument.tokens + argument.at,
                                    argument.end - argument.at);
            else
                macros_expand(macros, argument, output);
        }
        if (is_pasted)
            paste(output, seam);
    }
}

static void expand_use(Macros *macros, Macro *macro, const Token *use, TokenCursor *input,
                       GArray *output)
{
    g_autoptr(GArray) arguments = macro->parameters ? read_arguments(macro, input) : NULL;
    g_autoptr(GArray) replaced = g_array_new(FALSE, FALSE, sizeof(Token));
    guint first = output->len;
    macros->depth++;
    substitute(macros, macro, arguments, use->position, replaced);
    macros->expanded_tokens += replaced->len + 1;
    macro->is_expanding = true;
    macros_expand(macros, (TokenCursor){.tokens = (Token *)replaced->data, .end = replaced->len},
                  output);
    macro->is_expanding = false;
    macros->depth--;
    for (guint index = first; index < output->len; index++)
        g_array_index(output, Token, index).starts_line = false;
    if (first == output->len)
        return;
    Token *head = &g_array_index(output, Token, first);
    head->starts_line = use->starts_line;
    head->macro = macro->parameters ? NULL : use->text;
    head->macro_length = output->len - first;
}

void macros_expand(Macros *macros, TokenCursor input, GArray *output)
{
    if (macros->depth > MAX_EXPANSION_DEPTH)
        macros->expanded_tokens = MAX_EXPANDED_TOKENS + 1;
    while (!cursor_done(&input) && !macros_overflowed(macros)) {
        const Token *token = cursor_next(&input);
        Macro *macro =
            token->kind == TOKEN_WORD ? g_hash_table_lookup(macros->table, token->text) : NULL;
        if (macro && !macro->is_expanding && (!macro->parameters || cursor_at(&input, "(")))
            expand_use(macros, macro, token, &input, output);
        else
            g_array_append_val(output, *token);
    }
}
