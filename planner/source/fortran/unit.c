/* Parses the modules, programs and procedures of a Fortran file. */
#include "planner/source/fortran/unit.h"

#include "planner/source/fortran/lexer.h"
#include "planner/source/fortran/parser.h"

static void parse_routine(FortranParser *parser);

static void parse_dummies(FortranParser *parser, Routine *routine)
{
    TokenCursor *cursor = &parser->cursor;
    while (cursor_accept(cursor, "( ,") && !cursor_at(cursor, ")")) {
        Symbol *dummy = fortran_declare(parser, cursor_next(cursor));
        Type *reference = type_copy(parser->unit, dummy->type);
        reference->is_reference = true;
        dummy->type = reference;
        dummy->scope = SCOPE_PARAMETER;
        g_ptr_array_add(routine->parameters, dummy);
    }
    cursor_accept(cursor, ")");
}

/* A main program may have no heading. */
static void parse_heading(FortranParser *parser, Routine *routine)
{
    TokenCursor *cursor = &parser->cursor;
    TokenCursor begin = *cursor;
    const Type *result = NULL;
    for (const Type *type = NULL;; result = type ? type : result) {
        routine->forbids_directives |= cursor_at(cursor, "pure elemental");
        if (!cursor_accept(cursor, "pure impure elemental recursive module") &&
            !(type = fortran_parse_type(parser)))
            break;
    }
    bool is_function = cursor_at(cursor, "function");
    if (!cursor_accept(cursor, "program subroutine function procedure")) {
        *cursor = begin;
        return;
    }
    const Token *name = cursor_next(cursor);
    routine->name = name->text;
    parse_dummies(parser, routine);
    cursor_skip_to(cursor, "result ;");
    if (is_function)
        routine->result =
            fortran_declare(parser, cursor_at(cursor, "result") ? cursor_peek(cursor, 2) : name);
    if (is_function && result)
        routine->result->type = result;
    fortran_skip_statement(parser);
}

static bool at_unit_end(const TokenCursor *cursor)
{
    return cursor_at(cursor, "endprogram endsubroutine endfunction endmodule") ||
           (cursor_at(cursor, "end") &&
            token_is(cursor_peek(cursor, 1),
                     "; program subroutine function module submodule procedure"));
}

static void parse_contained(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    if (cursor_at(cursor, "contains"))
        fortran_skip_statement(parser);
    while (!cursor_done(cursor) && !at_unit_end(cursor)) {
        if (cursor_peek(cursor, 0)->kind == TOKEN_PRAGMA || !cursor_descend(cursor)) {
            fortran_skip_statement(parser);
            continue;
        }
        parse_routine(parser);
        cursor_ascend(cursor);
    }
    fortran_skip_statement(parser);
}

/* A stray `end` closes a construct that was not recognised, and the body goes on after it. */
static Statement *parse_routine_body(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    StatementList parts = {.block = fortran_start(parser, STATEMENT_BLOCK)};
    for (;;) {
        statements_append(&parts, fortran_parse_block(parser, NULL));
        if (cursor_done(cursor) || at_unit_end(cursor) || cursor_at(cursor, "contains"))
            return parts.block;
        parser->routine->has_goto = true;
        fortran_skip_statement(parser);
    }
}

static void parse_routine(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    Routine *host = parser->routine;
    Routine *routine = routine_new(parser->unit, "", cursor_peek(cursor, 0)->position);
    routine->host = host;
    parser->routine = routine;
    g_hash_table_remove_all(parser->common_counts);
    g_ptr_array_add(parser->unit->routines, routine);
    fortran_open_scope(parser, false);
    parse_heading(parser, routine);
    routine->body = parse_routine_body(parser);
    routine->end_line = cursor_done(cursor) ? G_MAXINT : cursor_peek(cursor, 0)->position.line;
    parse_contained(parser);
    parser->scope = parser->scope->outer;
    parser->routine = host;
}

static void parse_module(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const char *name = cursor_peek(cursor, 1)->text;
    fortran_open_scope(parser, false);
    fortran_skip_statement(parser);
    while (!cursor_done(cursor) && !at_unit_end(cursor) && !cursor_at(cursor, "contains")) {
        fortran_note_threadprivate(parser, cursor_peek(cursor, 0)->text);
        if (!fortran_parse_specification(parser))
            fortran_skip_statement(parser);
    }
    GHashTable *exported = parser->scope->used;
    GHashTableIter symbols;
    g_hash_table_iter_init(&symbols, parser->scope->symbols);
    for (gpointer key, symbol; g_hash_table_iter_next(&symbols, &key, &symbol);)
        g_hash_table_insert(exported, key, symbol);
    g_hash_table_insert(parser->unit->modules, (gpointer)name, exported);
    parse_contained(parser);
    parser->scope = parser->scope->outer;
}

Unit *fortran_parse_unit(Dialect dialect, const char *path, GBytes *text, bool saves_locals,
                         const IncludeFinder *includes, const ModuleFinder *modules)
{
    Unit *unit = unit_new(dialect);
    unit->tokens = fortran_lex(path, text, dialect == DIALECT_FIXED_FORTRAN, includes);
    FortranParser parser = {
        .unit = unit,
        .cursor = {.tokens = (Token *)unit->tokens->data, .end = unit->tokens->len},
        .modules = modules,
        .saves_locals = saves_locals,
        .types = unit_table(unit),
        .common_counts = unit_table(unit),
        .constructs = unit_array(unit),
    };
    while (!cursor_done(&parser.cursor)) {
        if (cursor_peek(&parser.cursor, 0)->kind == TOKEN_PRAGMA)
            fortran_skip_statement(&parser);
        else if (cursor_at(&parser.cursor, "module"))
            parse_module(&parser);
        else
            parse_routine(&parser);
    }
    return unit;
}
