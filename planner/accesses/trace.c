#include "planner/accesses/trace.h"

void trace_free(Trace *trace)
{
    g_ptr_array_unref(trace->variables);
    g_array_unref(trace->calls);
    g_ptr_array_unref(trace->routines);
    g_array_unref(trace->entries);
    g_free(trace->obstacle);
    g_free(trace);
}

const TracedVariable *trace_find(const Trace *trace, const Symbol *symbol)
{
    for (guint index = 0; index < trace->variables->len; index++) {
        const TracedVariable *variable = g_ptr_array_index(trace->variables, index);
        if (variable->is_shared && symbol_identity(variable->symbol) == symbol_identity(symbol))
            return variable;
    }
    return NULL;
}

bool trace_is_fixed(const Trace *trace, const Expression *expression)
{
    const Symbol *symbol = expression->symbol;
    const TracedVariable *variable = symbol ? trace_find(trace, symbol) : NULL;
    bool holds = !symbol || symbol->has_value || variable;
    for (guint index = 0; variable && index < variable->uses->len; index++)
        holds &= !use_writes(traced_use(variable, index));
    for (const Expression *operand = expression->first; operand; operand = operand->next)
        holds &= trace_is_fixed(trace, operand);
    return holds;
}

bool trace_reaches(const Trace *trace, const Statement *loop, TextPosition position)
{
    bool is_reached = statement_holds(loop, position);
    for (guint index = 0; !is_reached && index < trace->routines->len; index++)
        is_reached = routine_holds(g_ptr_array_index(trace->routines, index), position);
    return is_reached;
}

const ForeignCall *traced_call(const Trace *trace, guint index)
{
    return &g_array_index(trace->calls, ForeignCall, index);
}

const Use *traced_use(const TracedVariable *variable, guint index)
{
    return &g_array_index(variable->uses, Use, index);
}

bool use_writes(const Use *use)
{
    return use->kind == USE_WRITE || use->kind == USE_UPDATE;
}
