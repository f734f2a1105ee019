/* Questions about expressions. */
#include "planner/source/expression.h"

#include <inttypes.h>
#include <string.h>

int expression_operand_count(const Expression *expression)
{
    int count = 0;
    for (const Expression *operand = expression->first; operand; operand = operand->next)
        count++;
    return count;
}

bool expression_is(const Expression *expression, ExpressionKind kind, const char *texts)
{
    return expression && expression->kind == kind && word_in(expression->text, texts);
}

bool expression_is_variable(const Expression *expression, const Symbol *symbol)
{
    return expression->kind == EXPRESSION_NAME && expression->symbol == symbol;
}

bool expression_equal(const Expression *left, const Expression *right)
{
    if (left->kind != right->kind || left->text != right->text || left->symbol != right->symbol ||
        left->value != right->value || left->lambda != right->lambda ||
        left->function != right->function)
        return false;
    const Expression *one = left->first;
    const Expression *other = right->first;
    for (; one && other; one = one->next, other = other->next)
        if (!expression_equal(one, other))
            return false;
    return !one && !other;
}

bool expression_mentions(const Expression *expression, const Symbol *symbol)
{
    if (expression_is_variable(expression, symbol))
        return true;
    for (const Expression *operand = expression->first; operand; operand = operand->next)
        if (expression_mentions(operand, symbol))
            return true;
    return false;
}

const Expression *expression_uncast(const Expression *expression)
{
    while (expression->kind == EXPRESSION_CAST)
        expression = expression->first;
    return expression;
}

const Symbol *expression_root(const Expression *expression)
{
    while (expression->kind == EXPRESSION_INDEX || expression->kind == EXPRESSION_MEMBER ||
           expression->kind == EXPRESSION_DEREFERENCE)
        expression = expression->first;
    return expression->symbol;
}

const char *expression_callee(const Expression *expression)
{
    if (expression->kind != EXPRESSION_CALL)
        return NULL;
    const Expression *callee = expression->first;
    bool is_named = callee->kind == EXPRESSION_NAME || callee->kind == EXPRESSION_MEMBER;
    return is_named ? callee->text : NULL;
}

/* Wraps on overflow, since the text may hold anything. */
static bool fold_arithmetic(const char *text, int64_t left, int64_t right, int64_t *value)
{
    enum { WORD_BITS = 64 };
    uint64_t one = left;
    uint64_t other = right;
    switch (text[0]) {
    case '+':
        *value = (int64_t)(one + other);
        return true;
    case '-':
        *value = (int64_t)(one - other);
        return true;
    case '*':
        *value = (int64_t)(one * other);
        return text[1] == '\0';
    case '/':
    case '%':
        if (right > 0)
            *value = text[0] == '/' ? left / right : left % right;
        return right > 0 && text[1] == '\0';
    case '<':
    case '>':
        *value = (int64_t)(text[0] == '<' ? one << other % WORD_BITS : one >> other % WORD_BITS);
        return true;
    case '&':
    case '|':
        *value = (int64_t)(text[0] == '&' ? one & other : one | other);
        return true;
    default:
        return false;
    }
}

static bool fold_binary(const char *text, int64_t left, int64_t right, int64_t *value)
{
    if (word_in(text, "&& ||"))
        *value = text[0] == '&' ? left && right : left || right;
    else if (word_in(text, "== != < > <= >="))
        *value = (left < right && word_in(text, "< <= !=")) ||
                 (left > right && word_in(text, "> >= !=")) ||
                 (left == right && word_in(text, "== <= >="));
    else
        return fold_arithmetic(text, left, right, value);
    return true;
}

/* A constant's initial value is folded where it is declared, so names cost nothing here. */
bool expression_constant(const Expression *expression, int64_t *value)
{
    const Expression *first = expression->first;
    int64_t left = 0;
    int64_t right = 0;
    switch (expression->kind) {
    case EXPRESSION_NUMBER:
        *value = expression->value;
        return expression->has_value;
    case EXPRESSION_NAME:
        if (!expression->symbol || !expression->symbol->has_value)
            return false;
        *value = expression->symbol->value;
        return true;
    case EXPRESSION_CAST:
        return expression->type->kind == TYPE_INTEGER && expression_constant(first, value);
    case EXPRESSION_UNARY:
        if (!word_in(expression->text, "+ - !") || !expression_constant(first, &right))
            return false;
        return fold_binary(expression->text[0] == '!' ? "==" : expression->text, 0, right, value);
    case EXPRESSION_BINARY:
        return expression_constant(first, &left) && expression_constant(first->next, &right) &&
               fold_binary(expression->text, left, right, value);
    case EXPRESSION_CHOICE:
        return expression_constant(first, &left) &&
               expression_constant(left ? first->next : first->next->next, value);
    default:
        return false;
    }
}

static const Type *arithmetic_type(const Expression *one, const Expression *other)
{
    const Type *left = expression_type(one);
    const Type *right = expression_type(other);
    bool is_widened =
        left->kind == TYPE_INTEGER || (left->kind == TYPE_REAL && !type_is_number(right));
    return is_widened ? right : left;
}

static const Type *call_type(const Expression *call)
{
    const char *name = expression_callee(call);
    if (word_in(name, "size count"))
        return type_plain(TYPE_INTEGER);
    if (word_in(name, "sqrt hypot floor log log10 exp sin cos tan atan atan2 dble"))
        return type_plain(TYPE_REAL);
    if (word_in(name, "min max abs") && call->first->next)
        return expression_type(call->first->next);
    return type_plain(TYPE_UNKNOWN);
}

/* clang gives each expression its type, so only those of Fortran are worked out here. */
const Type *expression_type(const Expression *expression)
{
    const Expression *first = expression->first;
    const Symbol *member = NULL;
    if (expression->kind == EXPRESSION_NAME)
        return expression->symbol ? expression->symbol->type : type_plain(TYPE_UNKNOWN);
    if (expression->type && expression->kind != EXPRESSION_NEW)
        return expression->type;
    switch (expression->kind) {
    case EXPRESSION_INDEX:
    case EXPRESSION_DEREFERENCE:
        return type_element(expression_type(first));
    case EXPRESSION_MEMBER:
        member = structure_member(expression_type(first)->structure, expression->text);
        return member ? member->type : type_plain(TYPE_UNKNOWN);
    case EXPRESSION_ADDRESS:
    case EXPRESSION_NEW:
        return type_plain(TYPE_POINTER);
    case EXPRESSION_CALL:
        return call_type(expression);
    case EXPRESSION_UNARY:
    case EXPRESSION_ASSIGN:
        return expression_type(first);
    case EXPRESSION_BINARY:
        if (word_in(expression->text, "== != < > <= >= && ||"))
            return type_plain(TYPE_INTEGER);
        return arithmetic_type(first, first->next);
    default:
        return type_plain(TYPE_UNKNOWN);
    }
}

/* The operands whose types decide that of an arithmetic result; NULL where there are none. */
static const Expression *promoted_operands(const Expression *expression)
{
    if (expression->kind == EXPRESSION_CHOICE)
        return expression->first->next;
    bool promotes = expression_is(expression, EXPRESSION_BINARY, "+ - * / % & | ^ **") ||
                    expression_is(expression, EXPRESSION_UNARY, "+ - ~");
    return promotes ? expression->first : NULL;
}

bool expression_is_fractional(const Expression *expression)
{
    const Expression *operand = promoted_operands(expression);
    bool is_found = !operand && expression_type(expression)->kind == TYPE_REAL &&
                    !word_in(expression_callee(expression), "floor ceil round trunc");
    for (; operand; operand = operand->next)
        is_found |= expression_is_fractional(operand);
    return is_found;
}

int expression_unsigned_bytes(const Expression *expression)
{
    const Type *type = expression_type(expression);
    return type->is_unsigned && type->bytes >= (int)sizeof(int) ? type->bytes : 0;
}

int operator_precedence(const char *text)
{
    static const char *const LEVELS[] = {
        "|| .eqv. .neqv.", "&&",    "|",      "^",     "&",  "== !=",
        "< > <= >= <=>",   "<< >>", "+ - //", "* / %", "**",
    };
    for (size_t level = 0; level < G_N_ELEMENTS(LEVELS); level++)
        if (word_in(text, LEVELS[level]))
            return (int)level + 1;
    return 0;
}

const char *comparison_mirrored(const char *text)
{
    if (text[0] == '<')
        return text[1] ? ">=" : ">";
    if (text[0] == '>')
        return text[1] ? "<=" : "<";
    return text;
}

static bool append_expression(GString *out, const Expression *expression, int precedence);

static bool append_binary(GString *out, const Expression *binary, int precedence)
{
    int own = operator_precedence(binary->text);
    g_string_append(out, own < precedence ? "(" : "");
    bool is_plain = append_expression(out, binary->first, own);
    g_string_append_printf(out, " %s ", binary->text);
    is_plain &= append_expression(out, binary->first->next, own + 1);
    g_string_append(out, own < precedence ? ")" : "");
    return is_plain;
}

static bool append_expression(GString *out, const Expression *expression, int precedence)
{
    const Expression *first = expression->first;
    bool is_plain = true;
    if (expression->macro) {
        g_string_append(out, expression->macro);
        return true;
    }
    switch (expression->kind) {
    case EXPRESSION_NUMBER:
        g_string_append_printf(out, "%" PRId64, expression->value);
        return expression->has_value;
    case EXPRESSION_NAME:
        g_string_append(out, expression->spelling);
        return true;
    case EXPRESSION_CAST:
        return expression->type->kind == TYPE_INTEGER &&
               expression_type(first)->kind == TYPE_INTEGER &&
               append_expression(out, first, precedence);
    case EXPRESSION_UNARY:
        g_string_append(out, expression->text);
        return first->kind != EXPRESSION_UNARY && append_expression(out, first, G_MAXINT);
    case EXPRESSION_BINARY:
        return append_binary(out, expression, precedence);
    case EXPRESSION_MEMBER:
        is_plain = append_expression(
            out, first->kind == EXPRESSION_DEREFERENCE ? first->first : first, G_MAXINT);
        g_string_append_printf(out, "%s%s", first->kind == EXPRESSION_DEREFERENCE ? "->" : ".",
                               expression->text);
        return is_plain;
    case EXPRESSION_INDEX:
        is_plain = append_expression(out, first, G_MAXINT);
        g_string_append_c(out, '[');
        is_plain &= first->next && append_expression(out, first->next, 0);
        g_string_append_c(out, ']');
        return is_plain;
    case EXPRESSION_CALL:
        is_plain = expression_is(first, EXPRESSION_MEMBER, "size") && !first->next &&
                   append_expression(out, first, G_MAXINT);
        g_string_append(out, "()");
        return is_plain;
    default:
        return false;
    }
}

char *expression_format(const Expression *expression)
{
    GString *out = g_string_new(NULL);
    return g_string_free(out, !append_expression(out, expression, 0));
}

void expression_visit(const Expression *expression, const SyntaxVisitor *visitor)
{
    if (!expression)
        return;
    if (visitor->expression)
        visitor->expression(expression, visitor->context);
    for (const Routine *lambda = expression->lambda; lambda; lambda = lambda->next_instance)
        statement_visit(lambda->body, visitor);
    for (const Expression *operand = expression->first; operand; operand = operand->next)
        expression_visit(operand, visitor);
}

void statement_visit(const Statement *statement, const SyntaxVisitor *visitor)
{
    if (!statement)
        return;
    if (visitor->statement)
        visitor->statement(statement, visitor->context);
    statement_visit(statement->setup, visitor);
    expression_visit(statement->value, visitor);
    expression_visit(statement->step, visitor);
    for (const Statement *inner = statement->body; inner; inner = inner->next)
        statement_visit(inner, visitor);
    statement_visit(statement->otherwise, visitor);
}

static void clear_if_labelled(const Statement *statement, void *wanted)
{
    if (statement->kind == STATEMENT_LABEL && statement->label == *(const char **)wanted)
        *(const char **)wanted = NULL;
}

bool statement_has_label(const Statement *statement, const char *label)
{
    statement_visit(statement,
                    &(SyntaxVisitor){.statement = clear_if_labelled, .context = (void *)&label});
    return !label;
}

const Statement *statement_unwrapped(const Statement *statement)
{
    while (statement->kind == STATEMENT_BLOCK && statement->body && !statement->body->next)
        statement = statement->body;
    return statement;
}

/* A structure's padding is left out: only the order of magnitude is ever needed. */
static uint64_t nested_bytes(const Type *type, int depth)
{
    enum { MAX_NESTING = 8 };
    if (type->bytes || depth > MAX_NESTING || type->kind == TYPE_UNKNOWN)
        return type->bytes;
    uint64_t bytes = 0;
    if (type->kind == TYPE_ARRAY) {
        int64_t length = 0;
        if (!type->extent || !expression_constant(type->extent, &length) || length < 0)
            return 0;
        uint64_t each = nested_bytes(type_element(type), depth + 1);
        return g_uint64_checked_mul(&bytes, each, length) ? bytes : UINT64_MAX;
    }
    if (!type->structure)
        return sizeof(void *);
    GHashTableIter members;
    g_hash_table_iter_init(&members, type->structure->members);
    for (gpointer member; g_hash_table_iter_next(&members, NULL, &member);)
        bytes += nested_bytes(((Symbol *)member)->type, depth + 1);
    return bytes;
}

uint64_t type_bytes(const Type *type)
{
    return nested_bytes(type, 0);
}
