/* Runs the C preprocessor over the text that a profile holds. */
#include "planner/source/c/preprocessor.h"

#include "planner/source/c/lexer.h"
#include "planner/source/c/macro.h"
#include "planner/source/c/parser.h"
#include "planner/source/expression.h"

#include <string.h>

typedef struct {
    bool is_active;
    bool was_taken;
    bool is_guess; /* a compiler option could choose another branch */
} Conditional;

typedef struct {
    Unit *unit;
    const IncludeFinder *includes;
    Macros *macros;
    GHashTable *included; /* each file is read once, as if it had a guard */
    GArray *conditionals; /* of Conditional, with one for the whole text */
    GArray *output;
} Preprocessor;

static void read_file(Preprocessor *preprocessor, const char *path, GBytes *bytes);

static Conditional *enclosing(const Preprocessor *preprocessor, guint outwards)
{
    GArray *stack = preprocessor->conditionals;
    return &g_array_index(stack, Conditional, stack->len - 1 - outwards);
}

static Token truth_token(bool truth)
{
    return token_new(TOKEN_NUMBER, truth ? "1" : "0", 1, (TextPosition){0});
}

static bool is_defined(const Preprocessor *preprocessor, const char *name, bool *is_guess)
{
    if (word_in(name, "__cplusplus"))
        return preprocessor->unit->dialect == DIALECT_CXX;
    if (macros_has(preprocessor->macros, name) ||
        word_in(name, "true __GNUC__ __linux__ __x86_64__"))
        return true;
    *is_guess |= !word_in(name, "false _WIN32 _WIN64 _MSC_VER __APPLE__");
    return false;
}

static bool evaluate(Preprocessor *preprocessor, TokenCursor line, bool *is_guess)
{
    g_autoptr(GArray) tested = g_array_new(FALSE, FALSE, sizeof(Token));
    while (!cursor_done(&line)) {
        Token token = *cursor_next(&line);
        if (token_is(&token, "defined")) {
            bool is_enclosed = cursor_accept(&line, "(");
            token = truth_token(is_defined(preprocessor, cursor_next(&line)->text, is_guess));
            if (is_enclosed)
                cursor_next(&line);
        }
        g_array_append_val(tested, token);
    }
    g_autoptr(GArray) expanded = g_array_new(FALSE, FALSE, sizeof(Token));
    macros_expand(preprocessor->macros,
                  (TokenCursor){.tokens = (Token *)tested->data, .end = tested->len}, expanded);
    for (guint index = 0; index < expanded->len; index++) {
        Token *token = &g_array_index(expanded, Token, index);
        if (token->kind == TOKEN_WORD)
            *token = truth_token(is_defined(preprocessor, token->text, is_guess));
    }
    CParser parser = *preprocessor->unit->parser;
    parser.cursor = (TokenCursor){.tokens = (Token *)expanded->data, .end = expanded->len};
    int64_t value = 0;
    bool is_known = expression_constant(c_parse_assignment(&parser), &value);
    *is_guess |= !is_known;
    return is_known && value != 0;
}

static void choose_branch(Preprocessor *preprocessor, const char *directive, TokenCursor line)
{
    Conditional *conditional = enclosing(preprocessor, 0);
    TextPosition position = line.tokens[line.at - 1].position;
    conditional->is_active = false;
    if (conditional->was_taken || !enclosing(preprocessor, 1)->is_active)
        return;
    bool *is_guess = &conditional->is_guess;
    if (word_in(directive, "if elif"))
        conditional->is_active = evaluate(preprocessor, line, is_guess);
    else if (word_in(directive, "else"))
        conditional->is_active = true;
    else
        conditional->is_active = is_defined(preprocessor, cursor_next(&line)->text, is_guess) !=
                                 word_in(directive, "ifndef");
    conditional->was_taken = conditional->is_active;
    if (conditional->is_active && *is_guess)
        g_array_append_val(preprocessor->unit->guessed_branches, position);
}

static char *header_name(TokenCursor line)
{
    const Token *first = cursor_next(&line);
    size_t length = strlen(first->text);
    if (first->kind == TOKEN_STRING && length >= 2)
        return g_strndup(first->text + 1, length - 2);
    if (!token_is(first, "<"))
        return NULL;
    GString *name = g_string_new(NULL);
    while (!cursor_done(&line) && !cursor_accept(&line, ">"))
        g_string_append(name, cursor_next(&line)->text);
    return g_string_free(name, FALSE);
}

static void include(Preprocessor *preprocessor, const Token *name, TokenCursor line)
{
    g_autofree char *unquoted = header_name(line);
    if (!unquoted)
        return;
    const IncludeFinder *includes = preprocessor->includes;
    const char *path = NULL;
    GBytes *text = includes->find(includes->context, name->position.file, unquoted, &path);
    if (text)
        read_file(preprocessor, path, text);
}

static void keep_pragma(Preprocessor *preprocessor, TokenCursor line, TextPosition position)
{
    g_autoptr(GString) text = g_string_new(NULL);
    while (!cursor_done(&line))
        g_string_append_printf(text, text->len ? " %s" : "%s", cursor_next(&line)->text);
    Token pragma = token_new(TOKEN_PRAGMA, text->str, text->len, position);
    g_array_append_val(preprocessor->output, pragma);
}

static void obey(Preprocessor *preprocessor, TokenCursor line)
{
    const Token *directive = cursor_next(&line);
    GArray *conditionals = preprocessor->conditionals;
    const Conditional *outer = enclosing(preprocessor, 0);
    if (token_is(directive, "if ifdef ifndef")) {
        Conditional opened = {.is_guess = !outer->is_active && outer->is_guess};
        g_array_append_val(conditionals, opened);
        choose_branch(preprocessor, directive->text, line);
    } else if (token_is(directive, "elif else") && conditionals->len > 1) {
        choose_branch(preprocessor, directive->text, line);
    } else if (token_is(directive, "endif") && conditionals->len > 1) {
        g_array_set_size(conditionals, conditionals->len - 1);
    } else if (token_is(directive, "pragma") && (outer->is_active || outer->is_guess)) {
        keep_pragma(preprocessor, line, directive->position);
    } else if (outer->is_active && token_is(directive, "define")) {
        macros_define(preprocessor->macros, line);
    } else if (outer->is_active && token_is(directive, "undef")) {
        macros_undefine(preprocessor->macros, cursor_next(&line)->text);
    } else if (outer->is_active && token_is(directive, "include")) {
        include(preprocessor, directive, line);
    }
}

static void hide(Preprocessor *preprocessor, TokenCursor text)
{
    g_autoptr(GArray) expanded = g_array_new(FALSE, FALSE, sizeof(Token));
    macros_expand(preprocessor->macros, text, expanded);
    TokenCursor cursor = {.tokens = (Token *)expanded->data, .end = expanded->len};
    while (!cursor_done(&cursor)) {
        bool is_changed = cursor_accept(&cursor, "++ -- &");
        const Token *token = cursor_next(&cursor);
        if (token->kind != TOKEN_WORD)
            continue;
        TokenCursor after = cursor;
        while (cursor_at(&after, "[") || (cursor_accept(&after, ". ->") && cursor_at_word(&after)))
            cursor_skip(&after);
        is_changed |= cursor_at(&after, "= += -= *= /= %= &= |= ^= <<= ++ --") ||
                      token_is(token, "break return goto throw longjmp static");
        HiddenName hidden = {token->text, token->position, is_changed};
        g_array_append_val(preprocessor->unit->hidden_names, hidden);
    }
}

static bool starts_directive(const Token *token)
{
    return token->starts_line && token_is(token, "#");
}

static void read_file(Preprocessor *preprocessor, const char *path, GBytes *bytes)
{
    if (!g_hash_table_add(preprocessor->included, (gpointer)path))
        return;
    size_t length = 0;
    const char *text = source_text(bytes, &length);
    g_autoptr(GArray) array = c_lex(path, text, length);
    const Token *tokens = (Token *)array->data;
    for (size_t start = 0, end = 0; start < array->len; start = end) {
        bool is_directive = starts_directive(&tokens[start]);
        for (end = start + 1; end < array->len; end++)
            if (is_directive ? tokens[end].starts_line : starts_directive(&tokens[end]))
                break;
        TokenCursor run = {.tokens = tokens, .at = start + is_directive, .end = end};
        if (is_directive)
            obey(preprocessor, run);
        else if (enclosing(preprocessor, 0)->is_active)
            macros_expand(preprocessor->macros, run, preprocessor->output);
        else if (enclosing(preprocessor, 0)->is_guess)
            hide(preprocessor, run);
    }
}

GArray *c_preprocess(Unit *unit, const char *path, GBytes *text, const IncludeFinder *includes)
{
    g_autoptr(GHashTable) included = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) conditionals = g_array_new(FALSE, FALSE, sizeof(Conditional));
    Conditional whole = {.is_active = true};
    g_array_append_val(conditionals, whole);
    Preprocessor preprocessor = {
        .unit = unit,
        .includes = includes,
        .macros = macros_new(),
        .included = included,
        .conditionals = conditionals,
        .output = g_array_new(FALSE, FALSE, sizeof(Token)),
    };
    if (includes->prelude)
        read_file(&preprocessor, NULL, includes->prelude);
    read_file(&preprocessor, path, text);
    if (macros_overflowed(preprocessor.macros))
        g_array_set_size(preprocessor.output, 0);
    macros_free(preprocessor.macros);
    return preprocessor.output;
}
