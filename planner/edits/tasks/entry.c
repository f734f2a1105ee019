#include "planner/edits/tasks/entry.h"

#include "planner/edits/tasks/declaration.h"
#include "planner/source/expression.h"

static const char TEAM[] = "#pragma omp parallel\n#pragma omp single";

static bool is_in_recursion(Tasking *tasking, const Routine *routine)
{
    const Trace *trace = tasking_trace(tasking, tasking->routine->body);
    return routine == tasking->routine || g_ptr_array_find(trace->routines, routine, NULL);
}

static bool calls(const Statement *statement, const Routine *routine)
{
    g_autoptr(GPtrArray) all = expressions_in(statement, NULL);
    for (guint i = 0; i < all->len; i++)
        if (expression_callee(all->pdata[i]) == routine->name)
            return true;
    return false;
}

static bool can_be_wrapped(Tasking *tasking, const Statement *statement)
{
    if (!statement->end_column || !statement->parent || statement == statement->parent->setup ||
        statement->routine->forbids_directives ||
        !sources_has(tasking->sources, statement->position.file))
        return false;
    g_autoptr(GPtrArray) symbols = symbols_in(statement, NULL);
    for (guint i = 0; i < symbols->len; i++)
        if (((const Symbol *)symbols->pdata[i])->is_binding ||
            ((const Symbol *)symbols->pdata[i])->is_thread_local)
            return false;
    if (statement->kind == STATEMENT_EXPRESSION)
        return !statement->value->macro && !statement->symbol;
    if (statement->parent->kind != STATEMENT_BLOCK)
        return false;
    g_autofree char *declared =
        is_declaration(statement) ? declaration_without_values(tasking->sources, statement) : NULL;
    return declared || (statement->kind == STATEMENT_RETURN && statement->value->end.line &&
                        statement->value->kind != EXPRESSION_LIST && statement->routine->name &&
                        declaration_result_type(tasking->sources, statement->routine));
}

static bool shares_line(const GPtrArray *entries, const Statement *statement)
{
    const Statement *last = entries->len ? entries->pdata[entries->len - 1] : NULL;
    return last && last->position.file == statement->position.file &&
           last->end_line >= statement->position.line && last->position.line <= statement->end_line;
}

GPtrArray *entries_find(Tasking *tasking)
{
    const Routine *callee = tasking->routine;
    g_autoptr(GPtrArray) routines =
        sources_routines_with(tasking->sources, callee->unit, callee->name);
    GPtrArray *entries = g_ptr_array_new();
    for (guint i = 0; i < routines->len; i++) {
        const Routine *routine = routines->pdata[i];
        if (is_in_recursion(tasking, routine))
            continue;
        g_autoptr(GPtrArray) all = statements_in(routine->body);
        for (guint j = 0; j < all->len; j++) {
            const Statement *statement = all->pdata[j];
            if (is_simple_statement(statement) && calls(statement, callee) &&
                !shares_line(entries, statement) && can_be_wrapped(tasking, statement))
                g_ptr_array_add(entries, (void *)statement);
        }
    }
    return entries;
}

static char *wrap_declaration(Tasking *tasking, const Passage *passage, const Statement *entry)
{
    g_autofree char *declared = declaration_without_values(tasking->sources, entry);
    GString *text = g_string_new(declared);
    for (const Statement *variable = entry->body; variable; variable = variable->next) {
        g_autofree char *assignment =
            variable->value ? declaration_assignment(passage, variable) : NULL;
        if (assignment && calls(variable, tasking->routine))
            g_string_append_printf(text, "\n%s", TEAM);
        if (assignment)
            g_string_append_printf(text, "\n%s", assignment);
    }
    return g_string_free(text, false);
}

static char *wrap_return(Tasking *tasking, const Passage *passage, const Statement *entry)
{
    const char *name = declaration_fresh_name(tasking->sources, "outcome");
    g_autofree char *declared =
        declaration_of(declaration_result_type(tasking->sources, entry->routine), name);
    g_autofree char *value =
        passage_statement_text(passage, entry->value->position, entry->value->end);
    return g_strdup_printf("%s\n%s\n%s = %s;\nreturn %s;", declared, TEAM, name, value, name);
}

void entry_write(Tasking *tasking, const Statement *entry, GArray *edits)
{
    g_auto(Passage) passage = passage_new(tasking->sources, entry, entry);
    g_autofree char *text = entry->kind == STATEMENT_RETURN ? wrap_return(tasking, &passage, entry)
                            : is_declaration(entry) ? wrap_declaration(tasking, &passage, entry)
                                                    : NULL;
    if (text)
        passage_substitute(&passage, entry, end_of(entry), text);
    else
        passage_precede(&passage, entry, TEAM);
    g_autofree char *whole = passage_render(&passage);
    passage_become(&passage, whole, edits);
}
