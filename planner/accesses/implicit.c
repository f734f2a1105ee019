/* Walks code that runs without a call in the text: constructors, destructors, and calls that
 * another set of macros would compile. Once inlined, it may leave no store in the machine code.
 * Which constructors the compiler or the library runs for an object's parts is not known, so each
 * may. */
#include "planner/accesses/path.h"
#include "planner/accesses/walker.h"

static bool is_wanted(const Walker *walker)
{
    return !walker->watched && walker->frame->routine->unit->dialect == DIALECT_CXX;
}

/* That it may run is no sign that iterations differ. */
static void walk_implied(Walker *walker, const Call *call, const Routine *routine)
{
    bool may_be_uneven = walker->trace->may_be_uneven;
    walk_possible(walker, call, routine);
    walker->trace->may_be_uneven = may_be_uneven;
}

/* Finds what it does to all but its object and its arguments. */
static void walk_unbound(Walker *walker, const Routine *routine)
{
    g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(Argument));
    if (g_hash_table_add(walker->implied, (gpointer)routine))
        walk_implied(walker, &(Call){.object_type = type_plain(TYPE_UNKNOWN), .arguments = none},
                     routine);
}

static bool is_copy_constructor(const Routine *routine)
{
    const Symbol *source = routine->parameters->len == 1 ? routine->parameters->pdata[0] : NULL;
    return source && routine->structure && source->type->is_reference &&
           source->type->structure == routine->structure;
}

/* A copy starts with its source's pointers, so it is walked as if the two were one object that all
 * iterations share. An update behind one of those pointers is then a count of references. */
static void walk_copy(Walker *walker, const Routine *constructor)
{
    if (!g_hash_table_add(walker->implied, (gpointer)constructor))
        return;
    const Symbol *source = constructor->parameters->pdata[0];
    Cell *cell = walker_own_cell(walker, constructor, source);
    g_autoptr(GArray) arguments = g_array_new(FALSE, FALSE, sizeof(Argument));
    Argument argument = {NULL, source->type, term_of_cell(cell)};
    g_array_append_val(arguments, argument);
    cell->traced.is_shared = true;
    walk_implied(
        walker,
        &(Call){.object = argument.term, .object_type = source->type, .arguments = arguments},
        constructor);
    cell->traced.is_shared = false;
    for (guint index = 0; index < cell->traced.uses->len; index++) {
        const Use *use = traced_use(&cell->traced, index);
        if (use->kind == USE_UPDATE && path_indirections(use->path))
            walker->trace->counter = constructor;
    }
}

static bool is_destructor(const Routine *routine)
{
    return routine->name[0] == '~';
}

/* It is walked as the constructor's callee, to see where the members lead. */
static void walk_destructor(Walker *walker, const Routine *constructor, const Call *call)
{
    Frame *caller = walker->frame;
    const GPtrArray *methods = constructor->structure->methods;
    walker->frame = walker_frame(walker, constructor, call->call);
    for (guint index = 0; index < methods->len; index++) {
        if (!is_destructor(methods->pdata[index]))
            continue;
        g_autoptr(GPtrArray) bodies =
            sources_bodies_of(walker->sources, methods->pdata[index], false);
        if (bodies->len)
            walk_possible(walker, call, bodies->pdata[0]);
    }
    walker->frame = caller;
}

/* The object may hold any pointer that it was given, and the address of what it may change. */
static Term contents_of(Walker *walker, const Call *call, const Routine *constructor)
{
    Term contents = {.variation = VARIATION_UNKNOWN};
    for (guint index = 0; index < MIN(call->arguments->len, constructor->parameters->len);
         index++) {
        const Type *type = ((const Symbol *)constructor->parameters->pdata[index])->type;
        const Argument *argument = call_argument(call, index);
        Term value = type->is_reference && !type->is_const
                         ? argument->term
                         : walker_load(walker, argument->term, argument->type);
        contents = term_merged(walker, contents, &value);
    }
    return contents;
}

Term walk_construction(Walker *walker, const Expression *list)
{
    g_autoptr(GArray) arguments = g_array_new(FALSE, FALSE, sizeof(Argument));
    Call call = {list, list->function->name, .object_type = type_plain(TYPE_UNKNOWN),
                 .arguments = arguments};
    for (const Expression *item = list->first; item; item = item->next)
        call_add_argument(walker, &call, item);
    g_autoptr(GPtrArray) bodies = sources_bodies_of(walker->sources, list->function, false);
    Term contents = contents_of(walker, &call, list->function);
    if (!bodies->len || walker->watched) {
        walker_pass_arguments(walker, &call, list->function);
        return contents;
    }
    const Routine *constructor = bodies->pdata[0];
    if (is_copy_constructor(constructor)) {
        walk_copy(walker, constructor);
        return contents;
    }
    bool may_be_uneven = walker->trace->may_be_uneven;
    Flow before = walker->flow;
    Condition condition = walker_open(walker, true);
    walk_body(walker, &call, constructor);
    g_array_set_size(arguments, 0);
    walk_destructor(walker, constructor, &call);
    walker_close(walker, condition);
    walker->flow = before;
    walker->trace->may_be_uneven = may_be_uneven;
    return contents;
}

Cell *walker_built_member(Walker *walker, const Symbol *member)
{
    const Routine *routine = walker->frame->routine;
    if (walker->frame->self.target_count ||
        (!member->type->is_reference && member->type->kind != TYPE_POINTER))
        return NULL;
    for (const Frame *frame = walker->frame; frame; frame = frame->caller)
        if (g_hash_table_contains(frame->cells, member))
            return g_hash_table_lookup(frame->cells, member);
    return routine->structure && routine->name == routine->structure->name
               ? walker_own_cell(walker, member, member)
               : NULL;
}

static void walk_special_methods(Walker *walker, const Structure *structure, bool makes)
{
    for (guint index = 0; index < structure->methods->len; index++) {
        const Routine *method = g_ptr_array_index(structure->methods, index);
        if (!is_destructor(method) &&
            !(makes && (method->name == structure->name || word_in(method->name, "operator="))))
            continue;
        g_autoptr(GPtrArray) bodies =
            sources_bodies_of(walker->sources, method, is_destructor(method) && makes);
        for (guint body = 0; body < bodies->len; body++)
            (method->name == structure->name && is_copy_constructor(method)
                 ? walk_copy
                 : walk_unbound)(walker, bodies->pdata[body]);
    }
}

static void walk_members(Walker *walker, const Structure *structure)
{
    GHashTableIter members;
    g_hash_table_iter_init(&members, structure->members);
    for (gpointer value; g_hash_table_iter_next(&members, NULL, &value);) {
        const Symbol *member = value;
        if (member->is_class_static || member->type->is_reference)
            continue;
        walk_any_lifetime(walker, member->type);
        if (member->initial && member->initial->first)
            walk_value(walker, member->initial);
    }
}

static void walk_class(Walker *walker, const Structure *structure, bool makes)
{
    for (; structure && is_wanted(walker); structure = structure->base, makes = true) {
        if (g_hash_table_add(walker->implied, (gpointer)structure))
            walk_members(walker, structure);
        walk_special_methods(walker, structure, makes);
    }
}

void walk_any_lifetime(Walker *walker, const Type *type)
{
    while (type->element && type->kind != TYPE_POINTER)
        type = type->element;
    walk_class(walker, type->structure, true);
}

void walk_lifetime(Walker *walker, const Type *type)
{
    if (type->structure)
        walk_class(walker, type->structure, false);
    else
        walk_any_lifetime(walker, type);
}

void walk_hidden_calls(Walker *walker)
{
    const GArray *names = walker->loop->routine->unit->hidden_names;
    for (guint index = 0; index < names->len; index++) {
        const HiddenName *hidden = &g_array_index(names, HiddenName, index);
        if (!trace_reaches(walker->trace, walker->loop, hidden->position))
            continue;
        const GPtrArray *named = walker_routines_named(walker, hidden->name);
        for (guint routine = 0; routine < named->len; routine++)
            walk_unbound(walker, g_ptr_array_index(named, routine));
    }
}
