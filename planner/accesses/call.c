/* Walks calls, into the text of each routine that they may run. */
#include "planner/accesses/callee.h"
#include "planner/accesses/path.h"
#include "planner/accesses/walker.h"
#include "planner/source/expression.h"

static Unit *current_unit(const Walker *walker)
{
    return walker->frame->routine->unit;
}

const GPtrArray *walker_routines_named(Walker *walker, const char *name)
{
    Frame *frame = walker->frame;
    GPtrArray *routines = g_hash_table_lookup(frame->routines, name);
    if (!routines) {
        routines = sources_routines_named(walker->sources, frame->routine->unit, name);
        g_hash_table_insert(frame->routines, (gpointer)name, routines);
    }
    return routines;
}

const Argument *call_argument(const Call *call, guint index)
{
    return &g_array_index(call->arguments, Argument, index);
}

void call_add_argument(Walker *walker, Call *call, const Expression *expression)
{
    Argument argument = {expression, expression_type(expression),
                         walk_expression(walker, expression)};
    if (walker_in_fortran(walker) && argument.type->kind == TYPE_POINTER) {
        argument.term = walker_load(walker, argument.term, argument.type);
        argument.term.is_place = true;
    }
    g_array_append_val(call->arguments, argument);
}

static const Argument *argument_for(const Call *call, const Symbol *parameter, guint position)
{
    for (guint index = 0; index < call->arguments->len; index++) {
        const Argument *argument = call_argument(call, index);
        const char *keyword = argument->expression ? argument->expression->keyword : NULL;
        if (keyword ? keyword == parameter->name : index == position)
            return argument;
    }
    return NULL;
}

static void bind_parameters(Walker *walker, const Call *call, const Routine *routine)
{
    bool is_fortran = dialect_is_fortran(routine->unit->dialect);
    RoutineEntry entry = {routine,
                          walker->frame->caller->routine,
                          call->call,
                          walker_site(walker),
                          walker_via(walker),
                          0};
    for (guint index = 0; index < routine->parameters->len; index++) {
        const Symbol *parameter = g_ptr_array_index(routine->parameters, index);
        const Argument *argument = argument_for(call, parameter, index);
        Term term = argument ? argument->term : (Term){0};
        /* A dummy array may start at any element, and may be shorter. */
        if (is_fortran && parameter->type->element)
            term = term_widened(term);
        walker_bind(walker, parameter, term, argument ? argument->type : parameter->type);
        const Cell *cell = walker_cell(walker, parameter);
        const Term *given = cell->bound.is_place ? &cell->bound : &cell->value;
        bool varies = given->variation != VARIATION_NONE;
        for (int at = 0; at < given->target_count; at++)
            varies |= !given->targets[at].cell->traced.is_shared;
        entry.varying |= (uint64_t)varies << MIN(index, 63);
    }
    g_array_append_val(walker->trace->entries, entry);
}

/* A lambda's object is that of the routine which holds its text. */
static Term object_of(const Frame *caller, const Call *call, const Routine *routine)
{
    for (const Frame *frame = caller; !routine->name && frame; frame = frame->caller)
        if (frame->routine == routine->host)
            return frame->self;
    return call->object_type && routine->name ? call->object : caller->self;
}

static Term walk_routine(Walker *walker, const Call *call, const Routine *routine)
{
    Frame *caller = walker->frame;
    Construct *construct = walker->construct;
    bool has_diverged = walker->has_diverged;
    int departures = walker->departures;
    guint assigned = walker->assigned->len;
    Frame *frame = walker->frame = walker_frame(walker, routine, call->call);
    frame->self = object_of(caller, call, routine);
    walker_check_text(walker, routine);
    frame->result = (Term){.variation = VARIATION_UNKNOWN};
    frame->returned = (Flow){0};
    frame->returns = 0;
    walker->construct = NULL;
    if (!g_ptr_array_find(walker->trace->routines, routine, NULL))
        g_ptr_array_add(walker->trace->routines, (gpointer)routine);
    bind_parameters(walker, call, routine);
    walk_statement(walker, routine->body);
    if (frame->returns + walker->flow.is_reachable > 1)
        walker_blur(walker, assigned);
    walker->flow = flow_join(walker->pool, walker->flow, frame->returned, JOIN_VARYING);
    if (routine->result && frame->returns == 0)
        frame->result = walker_cell(walker, routine->result)->value;
    walker->has_diverged = has_diverged;
    walker->departures = departures;
    walker->construct = construct;
    walker->frame = caller;
    return frame->result;
}

static bool is_running(const Walker *walker, const Routine *routine)
{
    for (const Frame *frame = walker->frame; frame->caller; frame = frame->caller)
        if (frame->routine == routine)
            return true;
    return false;
}

static bool carries_watched(const Walker *walker, const Term *term)
{
    for (int index = 0; index < term->target_count; index++)
        if (symbol_identity(term->targets[index].cell->traced.symbol) ==
                symbol_identity(walker->watched) &&
            !path_indirections(term->targets[index].path))
            return true;
    return false;
}

/* Around a loop, only the calls that are given the watched variable matter. */
static bool is_relevant(const Walker *walker, const Call *call)
{
    bool found = !walker->watched || carries_watched(walker, &call->object);
    for (guint index = 0; !found && index < call->arguments->len; index++)
        found = carries_watched(walker, &call_argument(call, index)->term);
    return found;
}

/* What a generic name or a variable stands for is told apart by its number of parameters. */
static GPtrArray *fitting_bodies(const Call *call, const GPtrArray *routines)
{
    GPtrArray *bodies = g_ptr_array_new();
    for (int is_exact = 1; is_exact >= 0 && !bodies->len; is_exact--) {
        for (guint index = 0; index < routines->len; index++) {
            Routine *routine = g_ptr_array_index(routines, index);
            if (routine->body && (!is_exact || routine->parameters->len == call->arguments->len))
                g_ptr_array_add(bodies, routine);
        }
    }
    return bodies;
}

static const Routine *declared_callee(const Expression *call)
{
    return call->function ? call->function : call->prototype;
}

static Term walk_alternatives(Walker *walker, const Call *call, const GPtrArray *routines)
{
    g_autoptr(GPtrArray) bodies = fitting_bodies(call, routines);
    if (!bodies->len || !is_relevant(walker, call))
        return walk_foreign_call(walker, call,
                                 routines->len ? routines->pdata[0] : declared_callee(call->call));
    Flow before = walker->flow;
    Flow after = {0};
    Term result = {0};
    for (guint index = 0; index < bodies->len; index++) {
        const Routine *routine = g_ptr_array_index(bodies, index);
        walker->trace->may_be_uneven |= is_running(walker, routine);
        if (is_running(walker, routine) && !walker->trace->unsized)
            walker->trace->unsized = routine->name;
        Condition condition = bodies->len > 1 ? walker_open(walker, true) : (Condition){0};
        walker->flow = before;
        Term one = is_running(walker, routine) ? walker_pass_arguments(walker, call, routine)
                                               : walk_routine(walker, call, routine);
        if (bodies->len > 1)
            walker_close(walker, condition);
        after = flow_join(walker->pool, after, walker->flow, JOIN_VARYING);
        result = index ? term_merged(walker, result, &one) : one;
    }
    walker->flow = after;
    return result;
}

/* Another file may take the address of some other method. */
static Term walk_pointed_method(Walker *walker, Call *call, const Expression *pointer)
{
    g_autoptr(GPtrArray) methods = g_ptr_array_new();
    const GPtrArray *pointed = current_unit(walker)->pointed_methods;
    walk_value(walker, pointer);
    walker->trace->opaque_callee = pointer->text ? pointer->text : call->name;
    for (guint index = 0; index < pointed->len; index++)
        g_ptr_array_extend_and_steal(
            methods, sources_bodies_of(walker->sources, pointed->pdata[index], true));
    return walk_alternatives(walker, call, methods);
}

/* Fortran's routines are found by name, and so are those that C calls with no declaration. */
static Term walk_direct(Walker *walker, Call *call)
{
    const Expression *expression = call->call;
    if (expression->prototype)
        return walk_foreign_call(walker, call, expression->prototype);
    g_autoptr(GPtrArray) routines =
        expression->function
            ? sources_bodies_of(walker->sources, expression->function, expression->is_virtual)
            : g_ptr_array_ref((GPtrArray *)walker_routines_named(walker, call->name));
    return walk_alternatives(walker, call, routines);
}

static Term walk_indirect(Walker *walker, Call *call, const Expression *callee, Term function)
{
    g_autoptr(GPtrArray) routines = g_ptr_array_new();
    const Type *type = expression_type(callee);
    call->object = function;
    call->object_type = type;
    const Expression *known = function.callable;
    if (function.is_place && function.target_count == 1 && !*function.targets[0].path) {
        const Cell *cell = function.targets[0].cell;
        known = cell->value.callable;
        const Symbol *symbol = cell->traced.symbol;
        if (!known && cell->traced.is_shared && callee->symbol != symbol)
            known = expression_name(current_unit(walker), (Symbol *)symbol, callee->position);
    }
    bool is_found =
        callees_gather(walker->sources, current_unit(walker), known ? known : callee, routines);
    if (!is_found)
        walker->trace->opaque_callee = call->name;
    walker_load(walker, function, type);
    return walk_alternatives(walker, call, routines);
}

Term walk_call(Walker *walker, const Expression *expression)
{
    const Expression *callee = expression->first;
    g_autoptr(GArray) arguments = g_array_new(FALSE, FALSE, sizeof(Argument));
    Call call = {
        .call = expression, .name = callee->text ? callee->text : "", .arguments = arguments};
    bool is_member = callee->kind == EXPRESSION_MEMBER;
    bool is_pointed = is_member && callee->first->next;
    bool is_method =
        is_member &&
        (walker_in_fortran(walker)
             ? !structure_member(expression_type(callee->first)->structure, callee->text)
             : is_pointed || declared_callee(callee));
    Term first = walk_expression(walker, is_method ? callee->first : callee);
    for (const Expression *argument = callee->next; argument; argument = argument->next)
        call_add_argument(walker, &call, argument);
    if (is_method) {
        call.object = first;
        call.object_type = expression_type(callee->first);
    }
    if (is_method && walker_in_fortran(walker))
        g_array_prepend_vals(arguments, &(Argument){callee->first, call.object_type, first}, 1);
    if (is_pointed)
        return walk_pointed_method(walker, &call, callee->first->next);
    if (is_method || expression->function || (callee->kind == EXPRESSION_NAME && !callee->symbol))
        return walk_direct(walker, &call);
    return walk_indirect(walker, &call, callee, first);
}

void walk_body(Walker *walker, const Call *call, const Routine *routine)
{
    if (routine->body && !is_running(walker, routine))
        walk_routine(walker, call, routine);
}

void walk_possible(Walker *walker, const Call *call, const Routine *routine)
{
    Flow before = walker->flow;
    Condition condition = walker_open(walker, true);
    walk_body(walker, call, routine);
    walker_close(walker, condition);
    walker->flow = before;
}

void walk_callback(Walker *walker, const Call *call, const Expression *callable, Term elements)
{
    g_autoptr(GPtrArray) routines = g_ptr_array_new();
    callees_gather(walker->sources, current_unit(walker), callable, routines);
    for (guint index = 0; index < routines->len; index++) {
        const Routine *routine = g_ptr_array_index(routines, index);
        g_autoptr(GArray) arguments = g_array_new(FALSE, FALSE, sizeof(Argument));
        Argument each = {call->call, type_plain(TYPE_UNKNOWN), elements};
        while (arguments->len < routine->parameters->len)
            g_array_append_val(arguments, each);
        walk_possible(walker, &(Call){.call = callable, .arguments = arguments}, routine);
    }
}
