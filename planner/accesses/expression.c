/* Walks expressions. */
#include "planner/source/expression.h"

#include "planner/accesses/walker.h"

#include <inttypes.h>

static const char ALLOCATORS[] =
    "malloc calloc aligned_alloc alloca strdup make_unique make_shared";

Term walk_value(Walker *walker, const Expression *expression)
{
    return walker_load(walker, walk_expression(walker, expression), expression_type(expression));
}

static Term named_place(Cell *cell, const Expression *mention, bool is_reached)
{
    if (cell->bound.is_place)
        return cell->bound;
    if (!is_reached && !cell->traced.outside_mention.line)
        cell->traced.outside_mention = mention->position;
    if (is_reached)
        cell->traced.spelling = mention->spelling;
    Term place = term_of_cell(cell);
    place.is_named = true;
    return place;
}

/* The members of the object whose method holds the loop are variables, which clauses can name. */
static Term member_of(Walker *walker, Term object, const Expression *mention)
{
    const Symbol *member = structure_member(walker->loop->routine->structure, mention->text);
    if (!member || object.target_count != 1 || object.targets[0].cell != walker->self)
        return term_stepped(object, '.', mention->text);
    return named_place(walker_cell(walker, member), mention,
                       mention->kind == EXPRESSION_NAME && !walker->frame->caller);
}

/* Fortran passes a procedure by its bare name, which may have no declaration. */
static bool names_procedure(Walker *walker, const Symbol *symbol)
{
    if (!walker_in_fortran(walker) || symbol->scope == SCOPE_PARAMETER ||
        (symbol->owner && symbol->owner->result == symbol))
        return false;
    return symbol->is_procedure || (!symbol->type->name && !symbol->type->element &&
                                    walker_routines_named(walker, symbol->name)->len);
}

/* A reference that is a member holds an address, as a pointer does. */
static Term referent_of(Walker *walker, Term member)
{
    member.is_place = true;
    Term place = walker_load(walker, member, type_plain(TYPE_POINTER));
    place.is_place = true;
    return place;
}

static Term walk_name(Walker *walker, const Expression *name)
{
    const Symbol *symbol = name->symbol;
    if (!symbol || names_procedure(walker, symbol))
        return (Term){.callable = name};
    if (symbol->has_value)
        return (Term){.print = print_constant(symbol->value)};
    Cell *member = symbol->scope == SCOPE_MEMBER ? walker_built_member(walker, symbol) : NULL;
    if (member)
        return member->bound.is_place ? member->bound : term_of_cell(member);
    if (symbol->scope == SCOPE_MEMBER) {
        Term place = member_of(walker, walker->frame->self, name);
        return symbol->type->is_reference && !place.is_named ? referent_of(walker, place) : place;
    }
    /* A lambda in the loop captures the private copies of locals, but of nothing else. */
    bool is_reached = statement_holds(walker->loop, name->position) &&
                      (!walker->frame->caller || symbol_is_automatic(symbol));
    return named_place(walker_cell(walker, symbol), name, is_reached);
}

static Term walk_pointee(Walker *walker, const Expression *pointer)
{
    Term place = walk_value(walker, pointer);
    place.is_place = true;
    return place;
}

Term walker_elements(Walker *walker, Term whole, const Type *type)
{
    bool is_owner =
        type->kind == TYPE_ARRAY || type->kind == TYPE_SEQUENCE || type->kind == TYPE_COLLECTION;
    if (is_owner && whole.is_place)
        return term_element(whole, "*");
    Term elements = term_widened(walker_load(walker, whole, type));
    elements.is_place = true;
    return elements;
}

static Term walk_index(Walker *walker, const Expression *index)
{
    const Type *type = expression_type(index->first);
    Term place = walk_expression(walker, index->first);
    bool is_inside = place.is_place && type->kind != TYPE_POINTER && type->kind != TYPE_UNKNOWN;
    bool is_whole = is_inside;
    Term part = is_inside ? place : walker_elements(walker, place, type);
    for (const Expression *subscript = index->first->next; subscript; subscript = subscript->next) {
        Term offset = walk_value(walker, subscript);
        int64_t value = 0;
        char digits[G_ASCII_DTOSTR_BUF_SIZE] = "*";
        if (expression_constant(subscript, &value))
            g_snprintf(digits, sizeof digits, "%" PRId64, value);
        walker->trace->may_be_uneven |=
            subscript->kind == EXPRESSION_RANGE && offset.variation != VARIATION_NONE;
        part = is_inside ? term_element(part, digits) : part;
        part.variation = MAX(part.variation, offset.variation);
        part.print = print_combine("+", part.print, offset.print);
        is_whole &= subscript->kind == EXPRESSION_RANGE && !subscript->first;
    }
    return is_whole ? place : part;
}

static Term walk_member(Walker *walker, const Expression *member)
{
    bool is_pointer =
        walker_in_fortran(walker) && expression_type(member->first)->kind == TYPE_POINTER;
    Term object =
        is_pointer ? walk_pointee(walker, member->first) : walk_expression(walker, member->first);
    if (!object.is_place)
        return object;
    Term place = member_of(walker, object, member);
    bool is_reference = expression_type(member)->is_reference && !walker_in_fortran(walker);
    return is_reference ? referent_of(walker, place) : place;
}

static Term walk_address(Walker *walker, const Expression *operand)
{
    if (walker_in_fortran(walker) && expression_type(operand)->kind == TYPE_POINTER)
        return walk_value(walker, operand);
    Term address = walk_expression(walker, operand);
    address.is_place = address.is_named = false;
    return address;
}

static Term combined(Walker *walker, Term left, const Term *right, bool keeps_step)
{
    bool one_is_fixed = left.variation == VARIATION_NONE || right->variation == VARIATION_NONE;
    Variation greater = MAX(left.variation, right->variation);
    Term result = term_merged(walker, left, right);
    result.variation = keeps_step && one_is_fixed ? greater : MIN(greater, VARIATION_UNKNOWN);
    return result;
}

static Term walk_operands(Walker *walker, const Expression *expression)
{
    Term all = {0};
    for (const Expression *operand = expression->first; operand; operand = operand->next) {
        Term value = walk_value(walker, operand);
        all = combined(walker, all, &value, false);
        all.print = print_opaque(expression->text, print_combine("+", all.print, value.print));
    }
    return all;
}

/* Walks what is evaluated only on a condition, and gives the flow after it. */
static Term walk_maybe(Walker *walker, const Expression *expression, bool is_varying, Flow *after)
{
    Flow before = walker->flow;
    Condition condition = walker_open(walker, is_varying);
    Term term = walk_expression(walker, expression);
    walker_close(walker, condition);
    *after = walker->flow;
    walker->flow = before;
    return term;
}

static Term walk_choice(Walker *walker, const Expression *choice)
{
    const Expression *chosen = choice->first->next;
    bool is_varying = walk_value(walker, choice->first).variation != VARIATION_NONE;
    Flow flows[2];
    Term one = walk_maybe(walker, chosen, is_varying, &flows[0]);
    Term other = walk_maybe(walker, chosen->next, is_varying, &flows[1]);
    walker->flow = flow_join(walker->pool, flows[0], flows[1], JOIN_VARYING);
    if (!one.is_place || !other.is_place || expression_type(chosen)->kind == TYPE_ARRAY) {
        one = walker_load(walker, one, expression_type(chosen));
        other = walker_load(walker, other, expression_type(chosen->next));
    }
    Term either = term_merged(walker, one, &other);
    either.variation = is_varying ? VARIATION_UNKNOWN : either.variation;
    return either;
}

static Term walk_binary(Walker *walker, const Expression *binary)
{
    const Expression *second = binary->first->next;
    Term left = walk_value(walker, binary->first);
    if (word_in(binary->text, ","))
        return walk_expression(walker, second);
    Flow ignored;
    Term right = word_in(binary->text, "&& ||")
                     ? walk_maybe(walker, second, left.variation != VARIATION_NONE, &ignored)
                     : walk_expression(walker, second);
    right = walker_load(walker, right, expression_type(second));
    Term result = combined(walker, left, &right, word_in(binary->text, "+ - * <<"));
    result.print = print_combine(binary->text, left.print, right.print);
    if (!word_in(binary->text, "+ -") || type_is_number(expression_type(binary)))
        result.target_count = 0;
    return term_widened(result);
}

static Term changed_value(Walker *walker, const Term *place)
{
    Term value = {.variation = VARIATION_UNKNOWN};
    for (int index = 0; index < place->target_count; index++)
        if (!*place->targets[index].path)
            value = term_merged(walker, value, &place->targets[index].cell->value);
    return term_widened(value);
}

static Use use_of_update(const Update *update)
{
    bool is_step = word_in(update->operation, "+") && update->term_count == 1;
    const Expression *term = update->term_count ? update->terms[0] : NULL;
    for (int index = 1; index < update->term_count; index++)
        term = expression_is_fractional(update->terms[index]) ? update->terms[index] : term;
    return (Use){
        .kind = USE_UPDATE,
        .term = term,
        .takes_nan = update->takes_nan,
        .target = update->target,
        .operation = update->operation,
        .step = is_step ? update->terms[0] : NULL,
        .subtracts = update->subtracts,
    };
}

void walk_update(Walker *walker, const Update *update)
{
    for (int index = 0; index < update->term_count; index++)
        walk_value(walker, update->terms[index]);
    Term place = walk_expression(walker, update->target);
    walker_store(walker, &place, changed_value(walker, &place), use_of_update(update));
}

static Term walk_assignment(Walker *walker, const Expression *assignment)
{
    const Expression *target = assignment->first;
    Term value = walk_value(walker, target->next);
    Term place = walk_expression(walker, target);
    Use use = {.kind = USE_WRITE, .target = target};
    Update update;
    if (assignment->text) {
        value = term_widened(walker_load(walker, place, expression_type(target)));
        value.variation = VARIATION_UNKNOWN;
        use = update_of_assignment(assignment, &update) ? use_of_update(&update) : use;
    }
    if (type_is_number(expression_type(target)))
        value.target_count = 0;
    /* What is not a place here is a proxy that a class returned. */
    walker_store(walker, &place, value, use);
    walk_lifetime(walker, expression_type(target));
    return value;
}

static Term walk_new(Walker *walker, const Expression *allocation)
{
    static const Type UNKNOWN = {.kind = TYPE_UNKNOWN};
    static const Symbol BLOCK = {.name = "", .type = &UNKNOWN};
    Term contents =
        allocation->kind == EXPRESSION_NEW ? walk_operands(walker, allocation) : (Term){0};
    Term block = term_widened(term_of_cell(walker_own_cell(walker, allocation, &BLOCK)));
    walker_store(walker, &block, contents, (Use){.kind = USE_WRITE});
    block.is_place = false;
    return block;
}

/* A pointer that is made from an integer may lead wherever one that became an integer did. */
static Term walk_cast(Walker *walker, const Expression *cast)
{
    if (cast->type->is_reference)
        return walk_expression(walker, cast->first);
    Term value = walk_value(walker, cast->first);
    if (cast->type->kind == TYPE_INTEGER && !word_in(cast->type->name, "bool"))
        walker->exposed = term_merged(walker, walker->exposed, &value);
    if (cast->type->kind != TYPE_POINTER || value.target_count ||
        cast->first->kind == EXPRESSION_NUMBER || cast->first->kind == EXPRESSION_CALL)
        return value;
    Term pointer = term_widened(walker->exposed);
    pointer.variation = value.variation;
    pointer.print = value.print;
    return pointer;
}

/* The library makes and ends the objects that its containers and pointers own. */
static void walk_made_by_call(Walker *walker, const Expression *call)
{
    const char *name = expression_callee(call);
    if (word_in(name, "make_unique make_shared"))
        walk_any_lifetime(walker, type_element(expression_type(call)));
    else if (word_in(name, "delete") && call->first->next)
        walk_lifetime(walker, type_element(expression_type(call->first->next)));
    else if (call->function && !call->function->result_type->is_reference)
        walk_lifetime(walker, call->function->result_type);
}

static Term walk_list(Walker *walker, const Expression *list)
{
    walk_lifetime(walker, expression_type(list));
    return list->function ? walk_construction(walker, list) : walk_operands(walker, list);
}

static void note_capture(const Expression *expression, void *context)
{
    Walker *walker = context;
    if (!expression_is_variable(expression, walker->watched) ||
        statement_holds(walker->loop, expression->position))
        return;
    Term place = term_of_cell(walker_cell(walker, walker->watched));
    walker_use(walker, &place, (Use){.kind = USE_PASSED});
    place.targets[0].cell->traced.is_captured = true;
}

static Term walk_kind(Walker *walker, const Expression *expression)
{
    const Expression *first = expression->first;
    Term term = {0};
    int64_t constant = 0;
    switch (expression->kind) {
    case EXPRESSION_NUMBER:
        return (Term){.print = print_constant(expression->value)};
    case EXPRESSION_NAME:
        return walk_name(walker, expression);
    case EXPRESSION_THIS:
        term = walker->frame->self;
        term.is_place = false;
        return term;
    case EXPRESSION_INDEX:
        return walk_index(walker, expression);
    case EXPRESSION_MEMBER:
        return walk_member(walker, expression);
    case EXPRESSION_DEREFERENCE:
        return walk_pointee(walker, first);
    case EXPRESSION_ADDRESS:
        return walk_address(walker, first);
    case EXPRESSION_CALL:
        term = walk_call(walker, expression);
        walk_made_by_call(walker, expression);
        return word_in(expression_callee(expression), ALLOCATORS) ? walk_new(walker, expression)
                                                                  : term;
    case EXPRESSION_BINARY:
        return walk_binary(walker, expression);
    case EXPRESSION_CHOICE:
        return walk_choice(walker, expression);
    case EXPRESSION_ASSIGN:
        return walk_assignment(walker, expression);
    case EXPRESSION_CAST:
        return walk_cast(walker, expression);
    case EXPRESSION_NEW:
        return walk_new(walker, expression);
    case EXPRESSION_LIST:
        return walk_list(walker, expression);
    case EXPRESSION_LAMBDA:
        if (walker->watched)
            expression_visit(expression,
                             &(SyntaxVisitor){.expression = note_capture, .context = walker});
        return (Term){.callable = expression};
    default:
        term = walk_operands(walker, expression);
        term.print =
            expression_constant(expression, &constant) ? print_constant(constant) : term.print;
        return term;
    }
}

Term walk_expression(Walker *walker, const Expression *expression)
{
    if (!walker_enter(walker))
        return (Term){.variation = VARIATION_UNKNOWN};
    Term term = walk_kind(walker, expression);
    const Type *type = expression->symbol ? expression->symbol->type : expression->type;
    bool is_operand = expression->symbol || expression->kind != EXPRESSION_NAME;
    walker->trace->may_use_reals |= type && is_operand &&
                                    type_innermost(type)->kind != TYPE_INTEGER &&
                                    !word_in(type->name, "void");
    walker->depth--;
    return term;
}
