/* Walks code that runs without a call in the text: constructors, destructors, overloaded operators,
 * and calls that another set of macros would compile. Once inlined, it may leave no store in the
 * machine code. Overloads are not resolved: each that could fit is taken as one that may run. */
#include "planner/accesses/path.h"
#include "planner/accesses/walker.h"
#include "planner/source/expression.h"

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

static bool may_change_arguments(const Routine *routine)
{
    for (guint index = 0; index < routine->parameters->len; index++) {
        const Type *type = ((const Symbol *)g_ptr_array_index(routine->parameters, index))->type;
        if (type->is_reference ? !type->is_const
                               : type->kind == TYPE_POINTER && !type_element(type)->is_const)
            return true;
    }
    return false;
}

/* It is walked as the constructor's callee, to see where the members lead. */
static void walk_destructor(Walker *walker, const Routine *constructor, const Call *call)
{
    Frame *caller = walker->frame;
    const GPtrArray *named = walker_routines_named(walker, constructor->name);
    walker->frame = walker_frame(walker, constructor, call->call);
    for (guint index = 0; index < named->len; index++)
        if (!((const Routine *)named->pdata[index])->parameters->len)
            walk_possible(walker, call, named->pdata[index]);
    walker->frame = caller;
}

static void walk_constructor(Walker *walker, const Routine *constructor, const Expression *list)
{
    g_autoptr(GArray) arguments = g_array_new(FALSE, FALSE, sizeof(Argument));
    for (const Expression *item = list->first; item; item = item->next) {
        Argument argument = {item, expression_type(item), walk_expression(walker, item)};
        g_array_append_val(arguments, argument);
    }
    Call call = {.call = list, .object_type = type_plain(TYPE_UNKNOWN), .arguments = arguments};
    bool may_be_uneven = walker->trace->may_be_uneven;
    Flow before = walker->flow;
    Condition condition = walker_open(walker, true);
    walk_body(walker, &call, constructor);
    g_array_set_size(arguments, 0);
    walk_destructor(walker, constructor, &call);
    walker_close(walker, condition);
    walker->flow = before;
    walker->trace->may_be_uneven = may_be_uneven;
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

static void walk_members(Walker *walker, const Structure *structure)
{
    GHashTableIter members;
    g_hash_table_iter_init(&members, structure->members);
    for (gpointer value; g_hash_table_iter_next(&members, NULL, &value);) {
        const Symbol *member = value;
        if (member->is_class_static || member->type->is_reference)
            continue;
        walk_lifetime(walker, member->type, NULL);
        if (member->initial && member->initial->first)
            walk_value(walker, member->initial);
    }
}

void walk_lifetime(Walker *walker, const Type *type, const Expression *arguments)
{
    while (type->element && type->kind != TYPE_POINTER)
        type = type->element;
    if (!is_wanted(walker))
        return;
    /* The parser gives a destructor its class's name too. */
    for (const Structure *structure = type->structure; structure; structure = structure->base) {
        if (g_hash_table_add(walker->implied, (gpointer)structure))
            walk_members(walker, structure);
        const GPtrArray *named =
            structure->name ? walker_routines_named(walker, structure->name) : NULL;
        for (guint index = 0; named && index < named->len; index++) {
            const Routine *routine = g_ptr_array_index(named, index);
            if (arguments && arguments->kind == EXPRESSION_LIST && may_change_arguments(routine))
                walk_constructor(walker, routine, arguments);
            else if (is_copy_constructor(routine))
                walk_copy(walker, routine);
            else
                walk_unbound(walker, routine);
        }
    }
}

static void walk_bound(Walker *walker, const Expression *expression, const Term *operands,
                       const Routine *routine)
{
    const Expression *left = expression->first;
    g_autoptr(GArray) arguments = g_array_new(FALSE, FALSE, sizeof(Argument));
    Argument pair[] = {{left, expression_type(left), operands[0]},
                       {left->next, expression_type(left->next), operands[1]}};
    bool is_member = routine->structure && routine->parameters->len < G_N_ELEMENTS(pair);
    g_array_append_vals(arguments, pair + is_member, G_N_ELEMENTS(pair) - is_member);
    Call call = {expression, routine->name, is_member ? operands[0] : (Term){0}, pair[0].type,
                 arguments};
    if (!is_member || structure_descends(pair[0].type->structure, routine->structure))
        walk_implied(walker, &call, routine);
    else
        walk_unbound(walker, routine);
}

static void walk_operators_named(Walker *walker, const Expression *expression, const Term *operands,
                                 const char *sign, const char *suffix)
{
    g_autofree char *name = g_strconcat("operator", sign, suffix, NULL);
    const GPtrArray *named = walker_routines_named(walker, g_intern_string(name));
    for (guint index = 0; index < named->len; index++) {
        const Routine *routine = g_ptr_array_index(named, index);
        walk_lifetime(walker, routine->result_type, NULL);
        if (operands)
            walk_bound(walker, expression, operands, routine);
        else
            walk_unbound(walker, routine);
    }
}

void walk_overload(Walker *walker, const Expression *expression, const Term *operands)
{
    bool has_class = false;
    bool may_have_class = false;
    if (!is_wanted(walker))
        return;
    for (const Expression *operand = expression->first; operand; operand = operand->next) {
        const Type *type = expression_type(operand);
        has_class |= type->structure != NULL;
        may_have_class |= type->kind == TYPE_UNKNOWN || type->kind >= TYPE_SEQUENCE;
    }
    if (!may_have_class)
        return;
    operands = has_class ? operands : NULL;
    const char *sign = expression->text ? expression->text : "";
    if (expression->kind == EXPRESSION_DEREFERENCE) {
        walk_operators_named(walker, expression, NULL, "*", "");
        walk_operators_named(walker, expression, NULL, "->", "");
        return;
    }
    walk_operators_named(walker, expression, operands, sign,
                         expression->kind == EXPRESSION_ASSIGN ? "=" : "");
    if (expression->kind != EXPRESSION_ASSIGN)
        return;
    /* `++` is parsed as `+= 1`, and `a = a + b` is walked as one update. */
    const Expression *value = expression->first->next;
    if (word_in(sign, "+ -") && value->has_value)
        walk_operators_named(walker, expression, operands, sign, sign);
    else if (value->kind == EXPRESSION_BINARY)
        walk_operators_named(walker, value, NULL, value->text, "");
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
