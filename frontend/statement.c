/* Reads statements. */
#include "frontend/reader.h"
#include "planner/source/expression.h"

#include <string.h>

static Statement *start(Reader *reader, StatementKind kind, CXCursor cursor)
{
    Spot first = start_of(reader->texts, cursor);
    const Lexeme *lexeme = lexeme_at(first, 0);
    Statement *statement = statement_new(reader->unit, kind, first.position);
    /* All that a macro writes starts where it does, but only the first follows the line above. */
    statement->starts_line =
        lexeme->starts_line && (!lexeme->use || (lexeme->use->start == first.offset &&
                                                 lexeme->use != reader->context.opened));
    reader->context.opened = lexeme->use;
    statement->routine = reader->context.routine;
    return statement;
}

static Statement *adopted(Statement *child, Statement *parent)
{
    child->parent = parent;
    return child;
}

static bool is_label(CXCursor cursor)
{
    return cursor.kind == CXCursor_CaseStmt || cursor.kind == CXCursor_DefaultStmt ||
           cursor.kind == CXCursor_LabelStmt;
}

/* A label comes before the statement that clang puts inside it. */
static void append_labelled(Reader *reader, StatementList *list, CXCursor cursor)
{
    while (is_label(cursor)) {
        bool is_case = cursor.kind != CXCursor_LabelStmt;
        Statement *label = start(reader, is_case ? STATEMENT_CASE : STATEMENT_LABEL, cursor);
        label->label =
            is_case ? g_intern_static_string(cursor.kind == CXCursor_CaseStmt ? "case" : "default")
                    : name_of(cursor);
        label->target = reader->context.breakable;
        statements_append(list, label);
        g_autoptr(GArray) children = children_of(cursor);
        cursor = child_at(children, children->len - 1);
    }
    statements_append(list, read_statement(reader, cursor));
}

static Statement *read_block(Reader *reader, CXCursor cursor, const GArray *children)
{
    StatementList list = {.block = start(reader, STATEMENT_BLOCK, cursor)};
    if (is_label(cursor))
        append_labelled(reader, &list, cursor);
    for (guint index = 0; !is_label(cursor) && index < children->len; index++)
        append_labelled(reader, &list, child_at(children, index));
    return list.block;
}

static void declare(Reader *reader, StatementList *list, Symbol *symbol, Expression *initial)
{
    Statement *declaration = statement_new(reader->unit, STATEMENT_DECLARATION, symbol->position);
    bool is_default = initial && initial->kind == EXPRESSION_LIST && !initial->first &&
                      (initial->function || initial->prototype);
    declaration->routine = reader->context.routine;
    declaration->symbol = symbol;
    declaration->value = is_default && !initial->function ? NULL : initial;
    symbol->initial = is_default ? NULL : initial;
    statements_append(list, declaration);
}

/* `auto [a, b] = x` declares a nameless variable, and references to its members. */
static void declare_bindings(Reader *reader, StatementList *list, CXCursor variable)
{
    g_autoptr(GArray) children = children_of(variable);
    Symbol *whole = read_symbol(reader, variable);
    for (guint index = 0; index < children->len; index++) {
        if (child_at(children, index).kind != CXCursor_UnexposedDecl)
            continue;
        Symbol *part = read_symbol(reader, child_at(children, index));
        Type *type = type_copy(reader->unit, part->type);
        Expression *member =
            expression_of(reader->unit, EXPRESSION_MEMBER, part->name,
                          expression_name(reader->unit, whole, part->position), NULL);
        type->is_reference = false;
        member->type = type_copy(reader->unit, type);
        type->is_reference = part->is_binding = true;
        part->type = type;
        declare(reader, list, part, member);
    }
}

static bool is_variable(CXCursor cursor)
{
    return cursor.kind == CXCursor_VarDecl ||
           (cursor.kind == CXCursor_UnexposedDecl && *name_of(cursor) == '[');
}

static Statement *read_declarations(Reader *reader, CXCursor cursor, const GArray *children,
                                    guint count)
{
    StatementList list = {.block = start(reader, STATEMENT_BLOCK, cursor)};
    for (guint index = 0; index < count; index++) {
        CXCursor child = child_at(children, index);
        if (!is_variable(child) || clang_Cursor_getStorageClass(child) == CX_SC_Extern) {
            read_declaration(reader, child);
            continue;
        }
        CXCursor initial = clang_Cursor_getVarDeclInitializer(child);
        Symbol *symbol = read_symbol(reader, child);
        declare(reader, &list, symbol,
                clang_Cursor_isNull(initial) ? NULL : read_expression(reader, initial));
        if (child.kind != CXCursor_VarDecl)
            declare_bindings(reader, &list, child);
    }
    return list.block;
}

static void read_breakable_body(Reader *reader, Statement *statement, CXCursor body)
{
    Context *context = &reader->context;
    Statement *loop = context->loop, *breakable = context->breakable;
    context->breakable = statement;
    if (statement->kind == STATEMENT_LOOP)
        context->loop = statement;
    statement->body = adopted(read_statement(reader, body), statement);
    context->loop = loop;
    context->breakable = breakable;
}

static bool follows_semicolon(Reader *reader, CXCursor cursor)
{
    Spot spot = start_of(reader->texts, cursor);
    return !lexeme_at(spot, 0)->use && word_in(lexeme_at(spot, -1)->text, ";");
}

/* Takes a declaration or a statement before the condition, and returns the next child's index. */
static guint read_condition(Reader *reader, Statement *statement, const GArray *children)
{
    CXCursor first = child_at(children, 0);
    bool has_setup = !clang_isExpression(first.kind) ||
                     (children->len > 2 && follows_semicolon(reader, child_at(children, 1)));
    if (has_setup)
        statement->setup =
            adopted(is_variable(first) ? read_declarations(reader, first, children, 1)
                                       : read_statement(reader, first),
                    statement);
    /* Some versions of libclang hide the statement before a condition. */
    reader->is_unread |= has_setup == is_variable(first) && follows_semicolon(reader, first);
    statement->value = read_expression(reader, child_at(children, has_setup));
    return has_setup + 1;
}

static Statement *read_branch(Reader *reader, CXCursor cursor, const GArray *children)
{
    bool is_switch = cursor.kind == CXCursor_SwitchStmt;
    Statement *branch = start(reader, is_switch ? STATEMENT_SWITCH : STATEMENT_IF, cursor);
    guint body = read_condition(reader, branch, children);
    if (is_switch)
        read_breakable_body(reader, branch, child_at(children, body));
    else
        branch->body = adopted(read_statement(reader, child_at(children, body)), branch);
    if (body + 1 < children->len)
        branch->otherwise = adopted(read_statement(reader, child_at(children, body + 1)), branch);
    return branch;
}

/* libclang leaves out the parts of a head that are empty, so the semicolons tell which are there.
 */
static guint part_of_head(Reader *reader, CXCursor loop, CXCursor part)
{
    Spot keyword = start_of(reader->texts, loop);
    unsigned offset = start_of(reader->texts, part).offset;
    guint semicolons = 0;
    reader->is_unread |= !word_in(lexeme_at(keyword, 0)->text, "for");
    for (int step = 0; lexeme_at(keyword, step)->start < offset; step++)
        semicolons += word_in(lexeme_at(keyword, step)->text, ";");
    return semicolons;
}

static void read_for_head(Reader *reader, Statement *loop, CXCursor cursor, const GArray *children)
{
    enum { SETUP, TEST, STEP, PARTS };
    loop->setup = start(reader, STATEMENT_EXPRESSION, cursor);
    for (guint index = 0, earliest = SETUP; index + 1 < children->len; index++) {
        CXCursor child = child_at(children, index);
        guint part = children->len == PARTS + 1 ? index : part_of_head(reader, cursor, child);
        reader->is_unread |= part < earliest || part >= PARTS;
        earliest = part + 1;
        if (part == SETUP)
            loop->setup = read_statement(reader, child);
        else
            *(part == TEST ? &loop->value : &loop->step) = read_expression(reader, child);
    }
    loop->setup->parent = loop;
}

static void read_range_head(Reader *reader, Statement *loop, const GArray *children)
{
    CXCursor variable = child_at(children, 0);
    StatementList bindings = {.block = start(reader, STATEMENT_BLOCK, variable)};
    loop->setup = adopted(bindings.block, loop);
    loop->value = read_expression(reader, child_at(children, 1));
    if (!is_variable(variable) || follows_semicolon(reader, variable)) {
        reader->is_unread = true;
        return;
    }
    loop->symbol = read_symbol(reader, variable);
    if (variable.kind != CXCursor_VarDecl)
        declare_bindings(reader, &bindings, variable);
}

static bool is_openmp(const char *pragma, const char *constructs)
{
    g_auto(GStrv) words = g_strsplit(pragma, " ", 3);
    return word_in(words[0], "omp") && word_in(words[1], constructs);
}

/* A pragma inside a loop that a parallel loop around it would capture, or one in the macro that
 * writes its head; otherwise NULL. */
static const char *inner_directive(Reader *reader, CXCursor loop)
{
    Spot first = start_of(reader->texts, loop);
    unsigned end = end_of(reader->texts, loop).offset;
    const MacroUse *use = lexeme_at(first, 0)->use;
    const Lexeme *lexeme = NULL;
    for (int step = 0; (lexeme = lexeme_at(first, step))->start < end + (use != NULL); step++)
        if (lexeme->is_pragma &&
            ((use && lexeme->start == use->end) ||
             is_openmp(lexeme->text, "for sections single master masked barrier ordered")))
            return lexeme->text;
    return NULL;
}

static Statement *read_loop(Reader *reader, CXCursor cursor, const GArray *children)
{
    Statement *loop = start(reader, STATEMENT_LOOP, cursor);
    bool is_do = cursor.kind == CXCursor_DoStmt;
    const char *inner = inner_directive(reader, cursor);
    loop->directive = inner ? inner : reader->context.team_directive;
    g_ptr_array_add(reader->unit->loops, loop);
    if (cursor.kind == CXCursor_ForStmt) {
        loop->loop = LOOP_FOR;
        read_for_head(reader, loop, cursor, children);
    } else if (cursor.kind == CXCursor_CXXForRangeStmt) {
        loop->loop = LOOP_RANGE;
        read_range_head(reader, loop, children);
    } else if (is_do) {
        loop->loop = LOOP_DO_WHILE;
        loop->value = read_expression(reader, child_at(children, 1));
    } else {
        loop->loop = LOOP_WHILE;
        read_condition(reader, loop, children);
    }
    read_breakable_body(reader, loop, child_at(children, is_do ? 0 : children->len - 1));
    Statement *outer = reader->context.loop;
    if (outer && !outer->directive)
        outer->directive = loop->directive;
    return loop;
}

static const char *caught_type(Reader *reader, CXCursor variable)
{
    if (!is_variable(variable))
        return g_intern_static_string("...");
    const char *name = read_symbol(reader, variable)->type->name;
    return name ? name : intern_and_dispose(clang_getTypeSpelling(clang_getCursorType(variable)));
}

/* A handler may run after any part of the block, so it stands as the other branch of an `if`. */
static Statement *read_try(Reader *reader, CXCursor cursor, const GArray *children)
{
    Statement *attempt = start(reader, STATEMENT_IF, cursor);
    attempt->body = adopted(read_statement(reader, child_at(children, 0)), attempt);
    Statement *last = attempt;
    for (guint index = 1; index < children->len; index++) {
        g_autoptr(GArray) parts = children_of(child_at(children, index));
        last = last->otherwise =
            adopted(start(reader, STATEMENT_IF, child_at(children, index)), last);
        last->caught = caught_type(reader, child_at(parts, 0));
        last->body = adopted(read_statement(reader, child_at(parts, parts->len - 1)), last);
        last->end_line = last->body->end_line;
    }
    return attempt;
}

static Statement *read_jump(Reader *reader, CXCursor cursor, const GArray *children)
{
    Context *context = &reader->context;
    Statement *jump = start(reader, STATEMENT_RETURN, cursor);
    if (cursor.kind == CXCursor_GotoStmt) {
        jump->kind = STATEMENT_GOTO;
        jump->label = name_of(child_at(children, 0));
        context->routine->has_goto = true;
    } else if (cursor.kind != CXCursor_ReturnStmt) {
        bool is_break = cursor.kind == CXCursor_BreakStmt;
        jump->kind = is_break ? STATEMENT_BREAK : STATEMENT_CONTINUE;
        jump->target = is_break ? context->breakable : context->loop;
    } else if (children->len) {
        jump->value = read_expression(reader, child_at(children, 0));
    }
    context->has_left |= !jump->target;
    return jump;
}

static Statement *read_kind(Reader *reader, CXCursor cursor)
{
    if (clang_isExpression(cursor.kind) || cursor.kind == CXCursor_NullStmt) {
        Statement *action = start(reader, STATEMENT_EXPRESSION, cursor);
        action->value = clang_isExpression(cursor.kind) ? read_expression(reader, cursor) : NULL;
        return action;
    }
    g_autoptr(GArray) children = children_of(cursor);
    switch (cursor.kind) {
    case CXCursor_CompoundStmt:
    case CXCursor_CaseStmt:
    case CXCursor_DefaultStmt:
    case CXCursor_LabelStmt:
        return read_block(reader, cursor, children);
    case CXCursor_DeclStmt:
        return read_declarations(reader, cursor, children, children->len);
    case CXCursor_IfStmt:
    case CXCursor_SwitchStmt:
        return read_branch(reader, cursor, children);
    case CXCursor_ForStmt:
    case CXCursor_CXXForRangeStmt:
    case CXCursor_WhileStmt:
    case CXCursor_DoStmt:
        return read_loop(reader, cursor, children);
    case CXCursor_CXXTryStmt:
        return read_try(reader, cursor, children);
    case CXCursor_BreakStmt:
    case CXCursor_ContinueStmt:
    case CXCursor_ReturnStmt:
    case CXCursor_GotoStmt:
        return read_jump(reader, cursor, children);
    case CXCursor_UnexposedStmt: /* one with attributes, or with a pragma that clang knows */
        return children->len == 1 ? read_statement(reader, child_at(children, 0)) : NULL;
    default:
        return NULL;
    }
}

typedef struct {
    Reader *reader;
    OperandList names;
} Mentions;

static enum CXChildVisitResult note_variable(CXCursor cursor, CXCursor parent G_GNUC_UNUSED,
                                             void *data)
{
    Mentions *mentions = data;
    Reader *reader = mentions->reader;
    CXCursor named = clang_getCursorReferenced(cursor);
    TextPosition position = mentions->names.parent->position;
    if (cursor.kind == CXCursor_CXXThisExpr)
        operands_append(&mentions->names,
                        expression_new(reader->unit, EXPRESSION_THIS, NULL, position));
    else if ((cursor.kind == CXCursor_DeclRefExpr || cursor.kind == CXCursor_MemberRefExpr) &&
             (is_variable(named) || named.kind == CXCursor_ParmDecl ||
              (named.kind == CXCursor_FieldDecl && reader->context.routine->structure)))
        operands_append(&mentions->names,
                        expression_name(reader->unit, read_symbol(reader, named), position));
    return CXChildVisit_Recurse;
}

static Statement *read_unparsed(Reader *reader, CXCursor cursor)
{
    Statement *unparsed = start(reader, STATEMENT_UNPARSED, cursor);
    unparsed->value = expression_new(reader->unit, EXPRESSION_LIST, NULL, unparsed->position);
    Mentions mentions = {reader, {unparsed->value, NULL}};
    clang_visitChildren(cursor, note_variable, &mentions);
    return unparsed;
}

static void place(Reader *reader, Statement *statement, CXCursor cursor)
{
    Spot end = end_of(reader->texts, cursor);
    const Lexeme *last = lexeme_at(end, -1), *next = lexeme_at(end, 0);
    bool is_closed =
        word_in(last->text, ";") ||
        (word_in(last->text, "}") && clang_isStatement(cursor.kind) &&
         statement->kind != STATEMENT_RETURN &&
         (!statement->body || !word_in(next->text, ";") || statement->kind == STATEMENT_BLOCK));
    if (!is_closed && word_in(next->text, ";")) {
        last = next;
        next = lexeme_at(end, 1);
        end.position =
            (TextPosition){last->position.file, last->position.line, last->position.column + 1};
    }
    statement->ends_line = next->starts_line;
    statement->end_line = MAX(end.position.line, statement->position.line);
    statement->end_column = last->use ? 0 : end.position.column;
}

/* The pragma that stands before a statement, or NULL. It may open a parallel region. */
static const char *read_pragmas(Reader *reader, CXCursor cursor)
{
    Spot first = start_of(reader->texts, cursor);
    const char *directive = NULL;
    for (int step = -1; lexeme_at(first, step)->is_pragma; step--) {
        const char *pragma = lexeme_at(first, step)->text;
        g_autofree char *word = g_strndup(pragma, strcspn(pragma, " "));
        if (is_openmp(pragma, "parallel for target teams simd"))
            reader->context.team_directive = pragma;
        directive = word_in(word, "scop endscop region endregion") ? directive : pragma;
    }
    return directive;
}

Statement *read_statement(Reader *reader, CXCursor cursor)
{
    bool was_unread = reader->is_unread;
    const char *outer_team = reader->context.team_directive;
    const char *directive = read_pragmas(reader, cursor);
    guint earlier_loops = reader->unit->loops->len;
    reader->is_unread = false;
    reader->depth++;
    Statement *statement = reader->depth < SYNTAX_MAX_DEPTH ? read_kind(reader, cursor) : NULL;
    reader->depth--;
    if (!statement || reader->is_unread) {
        g_ptr_array_set_size(reader->unit->loops, (gint)earlier_loops);
        statement = read_unparsed(reader, cursor);
    }
    reader->is_unread = was_unread;
    reader->context.team_directive = outer_team;
    if (statement->kind == STATEMENT_LOOP && directive)
        statement->directive = directive;
    if (cursor.kind != CXCursor_UnexposedStmt)
        place(reader, statement, cursor);
    return statement;
}

/* A constructor's initialisers stand as lists, each with the member that it sets. */
Statement *read_body(Reader *reader, CXCursor function)
{
    g_autoptr(GArray) children = children_of(function);
    CXCursor braces = child_at(children, children->len - 1);
    if (!clang_isStatement(braces.kind))
        return NULL;
    if (function.kind != CXCursor_Constructor)
        return read_statement(reader, braces);
    StatementList list = {.block = start(reader, STATEMENT_BLOCK, braces)};
    for (guint index = 0; index < children->len; index++) {
        CXCursor child = child_at(children, index), before = child_at(children, index - 1);
        if (!clang_isExpression(child.kind))
            continue;
        Statement *initialiser = read_statement(reader, child);
        statements_append(&list, initialiser);
        if (before.kind != CXCursor_MemberRef || initialiser->kind != STATEMENT_EXPRESSION)
            continue;
        initialiser->symbol = read_symbol(reader, clang_getCursorReferenced(before));
        if (initialiser->value->kind != EXPRESSION_LIST || !initialiser->value->first)
            initialiser->value =
                expression_of(reader->unit, EXPRESSION_LIST, NULL, initialiser->value, NULL);
    }
    statements_append(&list, read_statement(reader, braces));
    list.block->end_line = list.last->end_line;
    return list.block;
}
