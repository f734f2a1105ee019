#include "planner/edits/tasks/declaration.h"

#include "planner/source/expression.h"

#include <string.h>

static char *replaced(const char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    return g_regex_replace_literal(regex, text, -1, 0, replacement, 0, NULL);
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

/* A class that has constructors needs one without parameters, and none may have a destructor of its
 * own, which would now also run for the blank value. */
static bool can_start_blank(Sources *sources, Unit *unit, const Type *type)
{
    const Structure *structure = type->structure;
    if (type->is_reference || type->kind == TYPE_ARRAY || type->kind == TYPE_UNKNOWN)
        return false;
    if (!structure || unit->dialect != DIALECT_CXX)
        return true;
    if (structure->library_base ||
        (structure->base && !can_start_blank(sources, unit,
                                             &(Type){.kind = TYPE_STRUCTURE,
                                                     .structure = (Structure *)structure->base})))
        return false;
    GHashTableIter members;
    g_hash_table_iter_init(&members, structure->members);
    for (void *data; g_hash_table_iter_next(&members, NULL, &data);) {
        const Symbol *member = data;
        const Type *part = member->type;
        while (part->kind == TYPE_ARRAY)
            part = part->element;
        if (member->scope == SCOPE_MEMBER &&
            (part->is_const || !can_start_blank(sources, unit, part)))
            return false;
    }
    if (!structure->name)
        return true;
    g_autofree char *destructor = g_strdup_printf("(?-i)~\\s*%s\\b", structure->name);
    g_autoptr(GPtrArray) constructors = sources_routines_named(sources, unit, structure->name);
    bool has_default = constructors->len == 0;
    for (guint i = 0; i < constructors->len; i++)
        has_default |= ((const Routine *)constructors->pdata[i])->parameters->len == 0;
    return has_default && !sources_search(sources, SOURCES_ALL, destructor).line;
}

const char *declaration_result_type(Sources *sources, const Routine *routine)
{
    if (!routine || !routine->result_type || !sources_has(sources, routine->position.file) ||
        !can_start_blank(sources, routine->unit, routine->result_type))
        return NULL;
    for (int back = 0; back < 2 && back < routine->position.line; back++) {
        g_autofree char *line =
            sources_line(sources, routine->position.file, routine->position.line - back);
        if (!back)
            line[MIN(strlen(line), (size_t)routine->position.column - 1)] = '\0';
        g_autofree char *bare =
            replaced(line,
                     "\\b(static|inline|extern|virtual|friend)\\b|\\[\\[.*?\\]\\]|(\\w+::)+\\s*$|"
                     "__attribute__\\s*\\(\\(.*\\)\\)|^\\s*template\\s*<[^<>]*>",
                     "");
        if (!*g_strstrip(bare))
            continue;
        bool is_plain = matches("^[\\w\\s:<>,*]+$", bare) &&
                        !matches("\\b(auto|decltype)\\b|^void$", bare) &&
                        !(matches("\\bconst\\b", bare) && !g_str_has_suffix(bare, "*"));
        return is_plain ? g_intern_string(bare) : NULL;
    }
    return NULL;
}

const Routine *declaration_callee(Sources *sources, const Routine *caller, const Expression *call)
{
    const char *name = expression_callee(call);
    g_autoptr(GPtrArray) named = name ? sources_routines_named(sources, caller->unit, name) : NULL;
    const Routine *found = NULL;
    for (guint i = 0; named && i < named->len; i++) {
        const Routine *routine = named->pdata[i];
        if (!routine->body)
            continue;
        if (found &&
            declaration_result_type(sources, found) != declaration_result_type(sources, routine))
            return NULL;
        found = routine;
    }
    return found;
}

static TextPosition after_name(const Symbol *symbol)
{
    TextPosition end = symbol->position;
    end.column += (int)strlen(symbol->name);
    return end;
}

/* A value in braces is not always one that can be assigned. */
static bool has_plain_value(const Passage *passage, const Statement *variable)
{
    const Expression *value = variable->value;
    g_autofree char *between = passage_text(passage, after_name(variable->symbol), value->position);
    return value->end.line && value->kind != EXPRESSION_LIST && matches("^\\s*=\\s*$", between);
}

char *declaration_without_values(Sources *sources, const Statement *declaration)
{
    g_auto(Passage) passage = passage_new(sources, declaration, declaration);
    const Symbol *first = declaration->body->symbol;
    g_autofree char *head = passage_text(&passage, declaration->position, first->position);
    bool is_deduced = matches("\\b(auto|decltype)\\b", head);
    g_autoptr(GString) text = g_string_new(NULL);
    TextPosition done = declaration->position;
    for (const Statement *variable = declaration->body; variable; variable = variable->next) {
        const Symbol *symbol = variable->symbol;
        if (symbol->scope != SCOPE_LOCAL || symbol->is_binding || symbol->has_value ||
            symbol->type->is_reference ||
            (symbol->type->is_const && symbol->type->kind == TYPE_POINTER) ||
            (!is_deduced && !can_start_blank(sources, declaration->routine->unit, symbol->type)) ||
            (variable->value && !has_plain_value(&passage, variable)))
            return NULL;
        g_autofree char *piece = passage_text(&passage, done, after_name(symbol));
        g_string_append(text, piece);
        done = variable->value ? variable->value->end : after_name(symbol);
    }
    g_string_append_c(text, ';');
    if (is_deduced) {
        const Routine *callee =
            declaration_callee(sources, declaration->routine, declaration->body->value);
        const char *type = declaration_result_type(sources, callee);
        bool is_bare = !declaration->body->next && matches("^(const\\s+)?auto\\s+\\*?\\s*$", head);
        return type && is_bare ? declaration_of(type, first->name) : NULL;
    }
    bool is_const = first->type->is_const;
    /* One that a typedef or a template's argument holds cannot be taken away. */
    if (is_const && (!matches("\\bconst\\b", head) || strchr(head, '<')))
        return NULL;
    return is_const ? replaced(text->str, "\\bconst\\s+", "") : g_strdup(text->str);
}

char *declaration_assignment(const Passage *passage, const Statement *variable)
{
    g_autofree char *text =
        passage_statement_text(passage, variable->symbol->position, variable->value->end);
    return g_strconcat(text, ";", NULL);
}

char *declaration_of(const char *type, const char *declarator)
{
    return g_strconcat(type, g_str_has_suffix(type, " *") ? "" : " ", declarator, ";", NULL);
}

const char *declaration_fresh_name(const Sources *sources, const char *stem)
{
    for (int number = 1;; number++) {
        g_autofree char *name =
            number > 1 ? g_strdup_printf("%s_%d", stem, number) : g_strdup(stem);
        g_autofree char *word = g_strdup_printf("(?-i)\\b%s\\b", name);
        if (!sources_search(sources, SOURCES_ALL, word).line)
            return g_intern_string(name);
    }
}
