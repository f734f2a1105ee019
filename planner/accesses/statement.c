/* Walks statements. */
#include "planner/accesses/walker.h"
#include "planner/source/expression.h"

Condition walker_open(Walker *walker, bool is_varying)
{
    walker->trace->may_be_uneven |= is_varying;
    walker->conditions++;
    walker->varying_conditions += is_varying;
    return (Condition){walker->assigned->len, is_varying};
}

void walker_close(Walker *walker, Condition condition)
{
    walker->conditions--;
    walker->varying_conditions -= condition.is_varying;
    walker_blur(walker, condition.assigned);
}

static void join_into(Walker *walker, Flow *joined, Flow other)
{
    *joined = flow_join(walker->pool, *joined, other, JOIN_VARYING);
}

/* Walks an expression whose value is not used. */
static void walk_action(Walker *walker, const Expression *action)
{
    Update update;
    if (expression_is(action, EXPRESSION_BINARY, ",")) {
        walk_action(walker, action->first);
        walk_action(walker, action->first->next);
    } else if (update_of_assignment(action, &update)) {
        walk_update(walker, &update);
    } else if (action) {
        walk_expression(walker, action);
    }
}

static void walk_declaration(Walker *walker, const Statement *declaration)
{
    const Symbol *symbol = declaration->symbol;
    const Expression *initial = declaration->value;
    if (symbol->scope != SCOPE_LOCAL)
        return;
    if (initial && symbol->type->is_reference && initial->kind == EXPRESSION_LIST &&
        initial->first && !initial->function && !initial->prototype)
        initial = initial->first;
    Term term = initial ? walk_expression(walker, initial) : (Term){.variation = VARIATION_UNKNOWN};
    walker_bind(walker, symbol, term, initial ? expression_type(initial) : symbol->type);
}

static void walk_if(Walker *walker, const Statement *branch)
{
    Update update;
    int64_t truth = 0;
    if (update_of_branch(branch, &update)) {
        Condition condition = walker_open(walker, true);
        walk_update(walker, &update);
        walker_close(walker, condition);
        return;
    }
    walk_statement(walker, branch->setup);
    if (branch->value && expression_constant(branch->value, &truth)) {
        walk_statement(walker, truth ? branch->body : branch->otherwise);
        return;
    }
    bool is_varying =
        !branch->value || walk_value(walker, branch->value).variation != VARIATION_NONE;
    Flow before = walker->flow;
    Flow after[2];
    for (int side = 0; side < 2; side++) {
        Condition condition = walker_open(walker, is_varying);
        walker->flow = before;
        walk_statement(walker, side ? branch->otherwise : branch->body);
        after[side] = walker->flow;
        walker_close(walker, condition);
    }
    bool is_uniform = !is_varying && !walker->watched;
    walker->flow =
        flow_join(walker->pool, after[0], after[1], is_uniform ? JOIN_UNIFORM : JOIN_VARYING);
}

static void walk_switch(Walker *walker, const Statement *selection)
{
    walk_statement(walker, selection->setup);
    if (selection->value)
        walk_value(walker, selection->value);
    Construct construct = {.outer = walker->construct,
                           .statement = selection,
                           .entered = walker->flow,
                           .assigned = walker->assigned->len};
    Condition condition = walker_open(walker, true);
    walker->construct = &construct;
    walker->flow.is_reachable = false;
    walk_statement(walker, selection->body);
    walker->construct = construct.outer;
    walker_close(walker, condition);
    join_into(walker, &walker->flow, construct.broken);
    if (!construct.has_default)
        join_into(walker, &walker->flow, construct.entered);
}

static Construct *construct_of(const Walker *walker, const Statement *statement)
{
    Construct *construct = walker->construct;
    while (construct && construct->statement != statement)
        construct = construct->outer;
    return construct;
}

static void walk_case(Walker *walker, const Statement *label)
{
    Construct *selection = construct_of(walker, label->target);
    if (!selection)
        return;
    selection->has_default |= word_in(label->label, "default");
    join_into(walker, &walker->flow, selection->entered);
    walker_blur(walker, selection->assigned);
}

/* An inner loop is taken at the same trip in every iteration. */
static Print trip_print(Variation index)
{
    return index == VARIATION_INDEXED ? print_iteration() : print_opaque(NULL, print_constant(1));
}

static bool walk_range_head(Walker *walker, const Statement *loop, Variation index)
{
    const Type *type = expression_type(loop->value);
    Term elements = walker_elements(walker, walk_expression(walker, loop->value), type);
    bool is_varying = elements.variation != VARIATION_NONE ||
                      (type->kind != TYPE_ARRAY && elements.target_count &&
                       elements.targets[0].cell->paths->len > 1);
    elements.variation = MAX(elements.variation, index);
    elements.print = print_combine("+", elements.print, trip_print(index));
    walker_bind(walker, loop->symbol, elements, type_element(type));
    walk_statement(walker, loop->setup);
    return is_varying;
}

bool walk_loop_head(Walker *walker, const Statement *loop, Variation index)
{
    Counter counter;
    if (loop->loop == LOOP_RANGE)
        return walk_range_head(walker, loop, index);
    counter_of_loop(loop, &counter);
    Term value = term_widened(walk_value(walker, counter.start));
    Variation limit = walk_value(walker, counter.bound).variation;
    Term step = walk_value(walker, counter.step);
    limit = MAX(limit, step.variation);
    value.print = print_combine(counter.subtracts ? "-" : "+", value.print,
                                print_combine("*", step.print, trip_print(index)));
    bool is_varying = value.variation != VARIATION_NONE || limit != VARIATION_NONE;
    walker->trace->is_triangular |=
        (value.variation == VARIATION_INDEXED) != (limit == VARIATION_INDEXED);
    value.variation = MAX(index, is_varying ? VARIATION_UNKNOWN : VARIATION_NONE);
    if (statement_unwrapped(loop->setup)->kind == STATEMENT_DECLARATION) {
        walker_bind(walker, counter.symbol, value, counter.symbol->type);
    } else {
        Term place = walk_expression(walker, loop->setup->value->first);
        walker_store(walker, &place, value, (Use){.kind = USE_WRITE});
    }
    return is_varying;
}

static LoopMemory *memory_of(Walker *walker, const Statement *loop)
{
    LoopMemory *memory = g_hash_table_lookup(walker->frame->loops, loop);
    if (!memory) {
        memory = g_new0(LoopMemory, 1);
        memory->assigned = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(walker->frame->loops, (gpointer)loop, memory);
    }
    return memory;
}

/* A later trip sees what an earlier one assigned. */
static void recall(const LoopMemory *memory)
{
    GHashTableIter cells;
    g_hash_table_iter_init(&cells, memory->assigned);
    for (gpointer cell; g_hash_table_iter_next(&cells, &cell, NULL);)
        ((Cell *)cell)->value = ((Cell *)cell)->ever;
}

static void remember(Walker *walker, LoopMemory *memory, guint since, bool has_break)
{
    for (guint index = since; index < walker->assigned->len; index++)
        walker->has_learnt |=
            g_hash_table_add(memory->assigned, g_ptr_array_index(walker->assigned, index));
    walker->has_learnt |= has_break && !memory->has_break;
    memory->has_break |= has_break;
}

static bool is_endless(const Statement *loop)
{
    int64_t truth = 0;
    return loop->loop != LOOP_RANGE &&
           (!loop->value || (expression_constant(loop->value, &truth) && truth));
}

/* Walks the test, the body and the step once, and returns the flow where the first test fails. */
static Flow walk_trip(Walker *walker, Construct *construct, bool has_own_head)
{
    const Statement *loop = construct->statement;
    if (loop->value && !has_own_head && loop->loop != LOOP_DO_WHILE)
        walk_value(walker, loop->value);
    Flow skipped = loop_surely_runs(loop) || is_endless(loop) ? (Flow){0} : walker->flow;
    walk_statement(walker, loop->body);
    join_into(walker, &walker->flow, construct->continued);
    if (loop->loop == LOOP_DO_WHILE && loop->value)
        walk_value(walker, loop->value);
    if (!has_own_head)
        walk_action(walker, loop->step);
    return skipped;
}

static void walk_loop(Walker *walker, const Statement *loop)
{
    Counter counter;
    LoopMemory *memory = memory_of(walker, loop);
    bool has_own_head = loop->loop == LOOP_RANGE ||
                        (!walker->watched && counter_of_loop(loop, &counter) == COUNTER_FOUND);
    bool head_varies = true;
    if (has_own_head)
        head_varies = walk_loop_head(walker, loop, VARIATION_NONE) || walker->watched;
    else
        walk_statement(walker, loop->setup);
    recall(memory);
    Construct construct = {.outer = walker->construct, .statement = loop};
    Condition condition = walker_open(walker, head_varies || memory->has_break);
    bool has_diverged = walker->has_diverged;
    int departures = walker->departures;
    walker->construct = &construct;
    Flow skipped = walk_trip(walker, &construct, has_own_head);
    /* What the loop under study leaves is also seen by the next trip of a loop around it. */
    if (walker->watched && statement_is_inside(walker->loop, loop))
        join_into(walker, &skipped, walk_trip(walker, &construct, has_own_head));
    walker->construct = construct.outer;
    bool may_depart = departures != walker->departures;
    walker->has_diverged = has_diverged || may_depart;
    remember(walker, memory, condition.assigned, construct.broken.is_reachable || may_depart);
    walker_close(walker, condition);
    walker->flow.is_reachable &= !is_endless(loop);
    Flow finished = flow_join(walker->pool, walker->flow, construct.broken, JOIN_SWEEP);
    walker->flow =
        flow_join(walker->pool, skipped, finished, head_varies ? JOIN_SWEEP : JOIN_UNIFORM);
}

static void depart(Walker *walker, const Statement *jump)
{
    if (!walker->frame->caller && !walker->trace->departure)
        walker->trace->departure = jump;
}

static void walk_leave(Walker *walker, const Statement *jump)
{
    Construct *construct = construct_of(walker, jump->target);
    bool is_break = jump->kind == STATEMENT_BREAK;
    if (!construct || (is_break && jump->target == walker->loop))
        depart(walker, jump);
    if (construct)
        join_into(walker, is_break ? &construct->broken : &construct->continued, walker->flow);
    if (!construct || construct->statement->kind == STATEMENT_LOOP)
        walker->has_diverged = true;
    walker->departures += construct != walker->construct;
    walker->flow.is_reachable = false;
}

static void walk_return(Walker *walker, const Statement *jump)
{
    Frame *frame = walker->frame;
    Term result = {.variation = VARIATION_UNKNOWN};
    if (jump->value)
        result = frame->routine->result_type->is_reference ? walk_expression(walker, jump->value)
                                                           : walk_value(walker, jump->value);
    if (!frame->caller)
        walker_escape(walker, &result);
    frame->result = frame->returns++ ? term_merged(walker, frame->result, &result) : result;
    if (frame->returns > 1)
        frame->result.variation = MAX(frame->result.variation, VARIATION_UNKNOWN);
    depart(walker, jump);
    join_into(walker, &frame->returned, walker->flow);
    walker->departures++;
    walker->has_diverged = true;
    walker->flow.is_reachable = false;
}

static void walk_goto(Walker *walker, const Statement *jump)
{
    if (!jump->label || !statement_has_label(walker->loop, jump->label))
        depart(walker, jump);
    Jumps *jumps = g_hash_table_lookup(walker->frame->labels, jump->label);
    if (!jumps) {
        jumps = g_new0(Jumps, 1);
        jumps->assigned = walker->assigned->len;
        g_hash_table_insert(walker->frame->labels, (gpointer)jump->label, jumps);
        walker->has_learnt = true;
    }
    join_into(walker, &jumps->flow, walker->flow);
    walker->departures++;
    walker->has_diverged = true;
    walker->flow.is_reachable = false;
}

/* A jump from further on makes a loop of its own, in which any variable may change. */
static void walk_label(Walker *walker, const Statement *label)
{
    const Jumps *jumps = g_hash_table_lookup(walker->frame->labels, label->label);
    if (!jumps)
        return;
    join_into(walker, &walker->flow, jumps->flow);
    walker->has_diverged = true;
    walker_blur(walker, jumps->assigned >= walker->assigned->len ? 0 : jumps->assigned);
}

static void walk_unparsed(Walker *walker, const Statement *statement)
{
    bool names_shared = !walker->frame->caller;
    for (const Expression *name = statement->value ? statement->value->first : NULL; name;
         name = name->next) {
        Term place = walk_expression(walker, name);
        walker_use(walker, &place, (Use){.kind = USE_PASSED});
        names_shared |= place.target_count && (place.targets[0].cell->traced.is_shared ||
                                               place.targets[0].cell->value.target_count);
    }
    g_autofree char *file =
        g_path_get_basename(statement->position.file ? statement->position.file : "");
    if (names_shared && !walker->watched)
        walker_obstacle(walker, "the statement at %s:%d could not be read", file,
                        statement->position.line);
}

typedef struct {
    const Symbol *symbol;
    bool is_found;
} MentionSearch;

static void note_mention(const Expression *expression, void *context)
{
    MentionSearch *search = context;
    search->is_found |= expression->text == search->symbol->name ||
                        (expression->symbol && expression->symbol->link &&
                         expression->symbol->link == search->symbol->link);
}

/* Around a loop, most statements have nothing to do with the watched variable. */
static bool is_beside_the_point(Walker *walker, const Expression *action)
{
    if (!walker->watched || walker->frame->caller || walker->watched_is_held)
        return false;
    MentionSearch search = {walker->watched, false};
    expression_visit(action, &(SyntaxVisitor){.expression = note_mention, .context = &search});
    return !search.is_found;
}

static void walk_kind(Walker *walker, const Statement *statement)
{
    static void (*const WALKS[])(Walker *, const Statement *) = {
        [STATEMENT_DECLARATION] = walk_declaration,
        [STATEMENT_IF] = walk_if,
        [STATEMENT_SWITCH] = walk_switch,
        [STATEMENT_CASE] = walk_case,
        [STATEMENT_LOOP] = walk_loop,
        [STATEMENT_BREAK] = walk_leave,
        [STATEMENT_CONTINUE] = walk_leave,
        [STATEMENT_RETURN] = walk_return,
        [STATEMENT_GOTO] = walk_goto,
        [STATEMENT_LABEL] = walk_label,
        [STATEMENT_UNPARSED] = walk_unparsed,
    };
    if (statement == walker->loop && walker->watched) {
        walker->flow = (Flow){.is_reachable = true};
    } else if (statement->kind == STATEMENT_BLOCK) {
        for (const Statement *inner = statement->body; inner; inner = inner->next)
            walk_statement(walker, inner);
    } else if (statement->kind == STATEMENT_EXPRESSION && statement->symbol &&
               walker_built_member(walker, statement->symbol) && statement->value->first) {
        const Expression *initial = statement->value->first;
        walker_bind(walker, statement->symbol, walk_expression(walker, initial),
                    expression_type(initial));
    } else if (statement->kind == STATEMENT_EXPRESSION) {
        if (!is_beside_the_point(walker, statement->value))
            walk_action(walker, statement->value);
    } else {
        WALKS[statement->kind](walker, statement);
    }
}

void walk_statement(Walker *walker, const Statement *statement)
{
    if (!statement || !walker_enter(walker))
        return;
    const Statement *outer = walker->statement;
    walker->statement = statement;
    walk_kind(walker, statement);
    walker->statement = outer;
    walker->depth--;
}
