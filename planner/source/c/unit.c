/* Parses the declarations of a C or C++ file, and leaves function bodies until they are needed. */
#include "planner/source/c/unit.h"

#include "planner/source/c/parser.h"
#include "planner/source/c/preprocessor.h"

#include <string.h>

static void parse_old_style_parameters(CParser *parser, Routine *routine)
{
    CParser inner = *parser;
    guint outer_locals = parser->locals->len;
    inner.routine = routine;
    while (!cursor_done(&inner.cursor) && c_at_declaration(&inner)) {
        const Statement *block = c_parse_declaration(&inner);
        cursor_expect(&inner.cursor, ";");
        for (const Statement *declared = block->body; declared; declared = declared->next) {
            for (guint index = 0; index < routine->parameters->len; index++) {
                Symbol *parameter = g_ptr_array_index(routine->parameters, index);
                const Type *type = declared->symbol->type;
                if (parameter->name == declared->symbol->name)
                    parameter->type = type->kind == TYPE_ARRAY
                                          ? type_new(parser->unit, TYPE_POINTER, type->element)
                                          : type;
            }
        }
    }
    g_ptr_array_set_size(parser->locals, (gint)outer_locals);
    parser->cursor = inner.cursor;
}

/* Stops before the body, where there is one. */
static void skip_function_trailer(CParser *parser, Routine *routine)
{
    TokenCursor *cursor = &parser->cursor;
    cursor_skip_to(cursor, "{ ; , = : -> }");
    if (cursor_accept(cursor, "->"))
        routine->result_type = c_parse_type(parser);
    routine->initialisers = cursor_at(cursor, ":") ? cursor->at : 0;
    for (bool more = cursor_accept(cursor, ":"); more; more = cursor_accept(cursor, ",")) {
        cursor_skip_to(cursor, "( { ;");
        cursor_skip(cursor);
    }
    if (cursor_accept(cursor, "=") && !token_is(cursor_next(cursor), "default") &&
        parser->structure)
        parser->structure->resists_copying = true;
}

bool c_parse_function(CParser *parser, const Specifiers *specifiers, const Declarator *declarator)
{
    TokenCursor *cursor = &parser->cursor;
    Routine *routine = routine_new(parser->unit, declarator->name, declarator->position);
    routine->result_type = declarator->type;
    routine->structure = declarator->qualifier ? declarator->qualifier : parser->structure;
    routine->forbids_directives = specifiers->is_constexpr;
    cursor->at = declarator->parameters;
    c_parse_parameters(parser, routine);
    while (c_skip_attribute(parser))
        continue;
    if (parser->unit->dialect == DIALECT_C)
        parse_old_style_parameters(parser, routine);
    skip_function_trailer(parser, routine);
    g_hash_table_insert(parser->functions, (gpointer)routine->name, routine);
    parser->unit->has_number_classes |= word_in(routine->name, "operator+ operator+= operator*=");
    g_ptr_array_add(parser->unit->routines, routine);
    if (!cursor_at(cursor, "{"))
        return false;
    routine->first_token = cursor->at;
    cursor_skip(cursor);
    routine->end_token = cursor->at;
    routine->end_line = cursor->tokens[cursor->at - 1].position.line;
    return true;
}

static void note_threadprivate(CParser *parser, const char *pragma)
{
    if (!g_str_has_prefix(pragma, "omp threadprivate"))
        return;
    g_auto(GStrv) words = g_strsplit(pragma, " ", -1);
    for (char **word = words + 2; *word; word++) {
        Symbol *symbol = c_lookup(parser, g_intern_string(*word));
        if (symbol)
            symbol->is_thread_local = true;
    }
}

/* The names of a template's type parameters stand for types that are not known. */
static void parse_template_head(CParser *parser)
{
    static const Type PARAMETER = {.kind = TYPE_UNKNOWN, .is_template_parameter = true};
    TokenCursor *cursor = &parser->cursor;
    for (int open = cursor_accept(cursor, "<"); open > 0 && !cursor_done(cursor);) {
        if (cursor_accept(cursor, "class typename") && cursor_at_word(cursor))
            g_hash_table_insert(parser->types, (gpointer)cursor_peek(cursor, 0)->text,
                                (gpointer)&PARAMETER);
        open += cursor_at(cursor, "<") - cursor_at(cursor, ">");
        cursor_skip(cursor);
    }
}

static void parse_namespace(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    cursor_skip_to(cursor, "{ ;");
    if (token_is(cursor_next(cursor), "{") && cursor_descend(cursor)) {
        c_parse_scope(parser);
        cursor_expect(cursor, "}");
        cursor_ascend(cursor);
    }
}

static void parse_item(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    bool is_cxx = parser->unit->dialect == DIALECT_CXX;
    if (cursor_peek(cursor, 0)->kind == TOKEN_PRAGMA) {
        note_threadprivate(parser, cursor_next(cursor)->text);
    } else if (cursor_at(cursor, "extern") && cursor_peek(cursor, 1)->kind == TOKEN_STRING) {
        cursor->at += 2;
        if (cursor_at(cursor, "{"))
            parse_namespace(parser);
    } else if (is_cxx && cursor_accept(cursor, "namespace")) {
        parse_namespace(parser);
    } else if (is_cxx && cursor_accept(cursor, "template")) {
        parse_template_head(parser);
    } else if (is_cxx && cursor_accept(cursor, "public protected private")) {
        cursor_expect(cursor, ":");
    } else if (cursor_accept(cursor, is_cxx ? "using static_assert" : "_Static_assert")) {
        c_parse_using(parser);
    } else if (c_parse_declaration(parser)) {
        cursor_expect(cursor, ";");
    }
}

/* What cannot be parsed may still read a global, so its words are kept. */
static void skip_item(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    size_t begin = cursor->at;
    cursor_skip_to(cursor, "; { }");
    if (cursor->at == begin || !cursor_at(cursor, "}"))
        cursor_skip(cursor);
    for (const Token *token = cursor->tokens + begin; token < cursor->tokens + cursor->at;
         token++) {
        HiddenName hidden = {.name = token->text, .position = token->position};
        g_array_append_vals(parser->unit->hidden_names, &hidden, token->kind == TOKEN_WORD);
    }
    if (parser->structure)
        parser->structure->resists_copying = true;
}

void c_parse_scope(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    while (!cursor_done(cursor) && !(cursor->depth > 0 && cursor_at(cursor, "}"))) {
        TokenCursor begin = *cursor;
        parse_item(parser);
        if (cursor->failed) {
            *cursor = begin;
            skip_item(parser);
        }
    }
}

Unit *c_parse_unit(Dialect dialect, const char *path, GBytes *text, const IncludeFinder *includes)
{
    Unit *unit = unit_new(dialect);
    CParser *parser = unit_allocate(unit, sizeof *parser);
    *parser = (CParser){
        .unit = unit,
        .types = unit_table(unit),
        .functions = unit_table(unit),
        .locals = unit_array(unit),
    };
    unit->parser = parser;
    unit->tokens = c_preprocess(unit, path, text, includes);
    parser->cursor.end = unit->tokens->len;
    parser->cursor.tokens = (Token *)unit->tokens->data;
    const char *complex = g_intern_static_string("complex");
    for (size_t index = 0; dialect == DIALECT_CXX && index < parser->cursor.end; index++)
        unit->has_number_classes |= parser->cursor.tokens[index].text == complex;
    c_parse_scope(parser);
    return unit;
}

void c_parse_body(Routine *routine)
{
    if (routine->body || !routine->end_token)
        return;
    CParser parser = *routine->unit->parser;
    parser.cursor.at = routine->initialisers ? routine->initialisers : routine->first_token;
    parser.cursor.end = routine->end_token;
    c_parse_routine(&parser, routine);
}

bool c_body_has_word(const Routine *routine, const char *word)
{
    const Token *tokens = routine->unit->parser->cursor.tokens;
    for (size_t index = routine->first_token; index < routine->end_token; index++)
        if (tokens[index].text == word)
            return true;
    return false;
}
