/* Runs the passes of a trace. */
#include "planner/accesses/iteration.h"
#include "planner/accesses/path.h"
#include "planner/accesses/walker.h"
#include "planner/source/expression.h"

enum { MAX_PASSES = 8 };

static void cell_free(gpointer data)
{
    Cell *cell = data;
    g_array_unref(cell->traced.uses);
    g_ptr_array_unref(cell->traced.holders);
    g_ptr_array_unref(cell->paths);
    g_free(cell);
}

static void frame_free(gpointer data)
{
    Frame *frame = data;
    g_ptr_array_unref(frame->callees);
    g_hash_table_unref(frame->cells);
    g_hash_table_unref(frame->loops);
    g_hash_table_unref(frame->labels);
    g_hash_table_unref(frame->routines);
    g_free(frame);
}

static Walker walker_start(Sources *sources, const Routine *routine, const Statement *loop,
                           const Symbol *watched)
{
    static const Type OBJECT = {.kind = TYPE_UNKNOWN};
    static const Symbol SELF = {.name = "this", .type = &OBJECT, .scope = SCOPE_UNKNOWN};
    Walker walker = {
        .sources = sources,
        .trace = g_new0(Trace, 1),
        .loop = loop,
        .watched = watched,
        .pool = g_ptr_array_new_with_free_func(g_free),
        .frames = g_ptr_array_new_with_free_func(frame_free),
        .shared = g_hash_table_new(NULL, NULL),
        .implied = g_hash_table_new(NULL, NULL),
        .assigned = g_ptr_array_new(),
        .statement = loop,
    };
    walker.trace->variables = g_ptr_array_new_with_free_func(cell_free);
    walker.trace->calls = g_array_new(FALSE, FALSE, sizeof(ForeignCall));
    walker.trace->routines = g_ptr_array_new();
    walker.trace->entries = g_array_new(FALSE, FALSE, sizeof(RoutineEntry));
    walker.frame = walker_frame(&walker, routine, NULL);
    walker_check_text(&walker, routine);
    walker.self = walker_cell(&walker, &SELF);
    walker.frame->self = term_stepped(term_of_cell(walker.self), '>', "");
    return walker;
}

static Trace *walker_finish(Walker *walker)
{
    g_ptr_array_unref(walker->pool);
    g_ptr_array_unref(walker->frames);
    g_ptr_array_unref(walker->assigned);
    g_hash_table_unref(walker->shared);
    g_hash_table_unref(walker->implied);
    return walker->trace;
}

static void begin_pass(Walker *walker, bool is_reachable)
{
    GPtrArray *cells = walker->trace->variables;
    for (guint index = 0; index < cells->len; index++)
        g_array_set_size(((Cell *)g_ptr_array_index(cells, index))->traced.uses, 0);
    g_ptr_array_set_size(walker->assigned, 0);
    g_array_set_size(walker->trace->calls, 0);
    g_array_set_size(walker->trace->entries, 0);
    g_hash_table_remove_all(walker->implied);
    walker->flow = (Flow){.is_reachable = is_reachable};
    walker->has_learnt = walker->has_diverged = walker->trace->is_triangular = false;
}

static void walk_all(Walker *walker, const GPtrArray *statements)
{
    for (guint index = 0; statements && index < statements->len; index++)
        walk_statement(walker, statements->pdata[index]);
}

static void walk_iteration(Walker *walker)
{
    const Statement *loop = walker->loop;
    Construct construct = {.statement = loop};
    Counter counter;
    bool has_index = loop->loop == LOOP_RANGE || counter_of_loop(loop, &counter) == COUNTER_FOUND;
    if (has_index)
        walk_loop_head(walker, loop, VARIATION_INDEXED);
    else if (loop->value)
        walk_value(walker, loop->value);
    walker->construct = &construct;
    walk_statement(walker, loop->body);
    walker->construct = NULL;
    walker->flow = flow_join(walker->pool, walker->flow, construct.continued, JOIN_VARYING);
    if (!has_index && loop->step)
        walk_expression(walker, loop->step);
}

static uint64_t stack_bytes(Trace *trace, const Frame *frame)
{
    uint64_t bytes = 0;
    for (guint index = 0; index < frame->callees->len; index++) {
        uint64_t callee = stack_bytes(trace, g_ptr_array_index(frame->callees, index));
        bytes = MAX(bytes, callee);
    }
    GHashTableIter cells;
    g_hash_table_iter_init(&cells, frame->cells);
    for (gpointer cell; g_hash_table_iter_next(&cells, NULL, &cell);) {
        const Symbol *symbol = ((Cell *)cell)->traced.symbol;
        const Type *type = symbol->type;
        uint64_t own = type->is_reference ? 0 : type_bytes(type);
        bytes += MIN(own, G_MAXUINT32);
        /* A Fortran array of unknown size has no extent here, and lies on the heap. */
        if (!own && type->kind == TYPE_ARRAY && type->extent && !type->is_reference)
            trace->unsized = symbol->name;
    }
    return bytes;
}

static Trace *trace_passes(Sources *sources, const Statement *loop, bool is_iteration,
                           const GPtrArray *opening, const GPtrArray *closing)
{
    Walker walker = walker_start(sources, loop->routine, loop, NULL);
    walker.has_learnt = true;
    for (int pass = 0; walker.has_learnt && !walker.trace->obstacle; pass++) {
        if (pass == MAX_PASSES)
            walker_obstacle(&walker, "its pointers could not be followed");
        begin_pass(&walker, true);
        walk_all(&walker, opening);
        if (is_iteration)
            walk_iteration(&walker);
        else
            walk_statement(&walker, loop);
        walk_hidden_calls(&walker);
        walk_all(&walker, closing);
    }
    walker.trace->stack_bytes = stack_bytes(walker.trace, walker.frame);
    Counter counter;
    if (is_iteration && counter_of_loop(loop, &counter) == COUNTER_FOUND)
        walker.trace->index = &walker_cell(&walker, counter.symbol)->traced;
    for (guint index = 0; index < walker.trace->variables->len; index++) {
        TracedVariable *variable = g_ptr_array_index(walker.trace->variables, index);
        variable->final_cover = flow_cover(walker.flow, variable, path_empty());
    }
    return walker_finish(&walker);
}

Trace *trace_loop(Sources *sources, const Statement *loop)
{
    return trace_passes(sources, loop, true, NULL, NULL);
}

Trace *trace_extended_loop(Sources *sources, const Statement *loop, const GPtrArray *opening,
                           const GPtrArray *closing)
{
    return trace_passes(sources, loop, true, opening, closing);
}

Trace *trace_statement(Sources *sources, const Statement *statement)
{
    return trace_passes(sources, statement, false, NULL, NULL);
}

Trace *trace_around(Sources *sources, const Routine *routine, const Statement *loop,
                    const Symbol *symbol, bool from_entry)
{
    Walker walker = walker_start(sources, routine, loop, symbol);
    /* The second pass knows the jumps backwards. */
    for (int pass = 0; pass <= routine->has_goto; pass++) {
        begin_pass(&walker, from_entry);
        walk_statement(&walker, routine->body);
    }
    return walker_finish(&walker);
}
