#include "planner/edits/tasks/variables.h"

#include "planner/accesses/iteration.h"
#include "planner/accesses/library_table.h"
#include "planner/accesses/path.h"
#include "planner/edits/tasks/members.h"
#include "planner/edits/tasks/pieces.h"
#include "planner/source/expression.h"
#include "planner/source/update.h"

enum { LARGEST_COPY_BYTES = 16 << 10 };

typedef struct {
    Tasking *tasking;
    Group *group;
    const Piece *pieces, *end;
} Decider;

static bool names(const Piece *piece, const Symbol *symbol)
{
    return g_ptr_array_find(piece->symbols, symbol, NULL);
}

static bool declares(const Statement *statement, const Symbol *symbol)
{
    return !is_before(symbol->position, statement->position) &&
           is_before(symbol->position, end_of(statement));
}

/* Whether it may be another variable, or hold another value, by the time that a task runs. */
static bool varies(const Decider *decider, const Symbol *symbol)
{
    bool does = decider->group->is_loop && declares(decider->group->first, symbol);
    for (const Piece *piece = decider->pieces; !does && piece < decider->end; piece++)
        does = !piece->member && piece_changes(piece, symbol) &&
               !(piece->touches->len && is_atomic_update(piece->statement) &&
                 g_ptr_array_find(decider->group->atomics, piece->statement, NULL));
    return does;
}

/* The counter of a loop that only its step changes; or NULL. */
static const Symbol *counter_of(const Decider *decider, const Statement *loop)
{
    Counter counter;
    int64_t step = 0;
    if (counter_of_loop(loop, &counter) != COUNTER_FOUND ||
        !expression_constant(counter.step, &step) || step == 0)
        return NULL;
    for (const Piece *piece = decider->pieces; piece < decider->end; piece++)
        if (statement_is_inside(piece->statement, loop->body) &&
            piece_changes(piece, counter.symbol))
            return NULL;
    return counter.symbol;
}

/* Whether the group names an array only as in `parts[i][j]`, by the counters of a task's loops. */
static bool is_divided(const Decider *decider, const Member *member, const Symbol *symbol)
{
    const Statement *whole = decider->group->first;
    if (!decider->group->is_loop || declares(whole, symbol) ||
        (symbol->type->kind != TYPE_ARRAY && symbol->type->kind != TYPE_SEQUENCE))
        return false;
    g_autoptr(GPtrArray) counters = g_ptr_array_new();
    for (const Statement *at = member->statement; at != whole->parent; at = at->parent)
        if (at->kind == STATEMENT_LOOP)
            g_ptr_array_add(counters, (void *)counter_of(decider, at));
    g_autoptr(GPtrArray) all = expressions_in(whole, NULL);
    int unmatched = 0;
    for (guint i = 0; i < all->len; i++) {
        const Expression *element = all->pdata[i];
        unmatched += expression_is_variable(element, symbol);
        guint depth = 0;
        for (;
             depth < counters->len && element->kind == EXPRESSION_INDEX && counters->pdata[depth] &&
             expression_is_variable(element->first->next, counters->pdata[depth]);
             depth++)
            element = element->first;
        unmatched -= depth == counters->len && expression_is_variable(element, symbol);
    }
    return unmatched == 0;
}

/* Whether each trip makes it anew, and nothing after the task looks at it. */
static bool is_handed_over(const Decider *decider, const Piece *task, const Symbol *symbol)
{
    const Statement *loop = task->statement;
    while (decider->group->is_loop && loop->kind != STATEMENT_LOOP)
        loop = loop->parent;
    bool is = decider->group->is_loop && (declares(loop->body, symbol) || loop->symbol == symbol);
    for (const Piece *later = task + 1; is && later < decider->end; later++)
        is = !names(later, symbol);
    return is;
}

static bool make_atomic(const Decider *decider, const Touch *one, const Touch *other)
{
    if (!one->update || !other->update)
        return false;
    const char *first = one->update->value->text, *second = other->update->value->text;
    if (first != second && !(word_in(first, "+ -") && word_in(second, "+ -")))
        return false;
    for (const Touch *touch = one; touch; touch = touch == other ? NULL : other) {
        bool is_in_group = touch->is_own && touch->update->routine == decider->tasking->routine &&
                           expression_root(touch->update->value->first) == touch->symbol;
        GPtrArray *atomics = is_in_group ? decider->group->atomics : decider->group->wide_atomics;
        if (!g_ptr_array_find(atomics, touch->update, NULL))
            g_ptr_array_add(atomics, (void *)touch->update);
    }
    return true;
}

/* `own` is the task's, and `other` may be made while that runs. */
static bool settle(const Decider *decider, const Piece *task, const Touch *own, const Piece *beside,
                   const Touch *other)
{
    const Symbol *symbol = own->symbol;
    if (own->is_own) {
        bool is_output = task->member->result == RESULT_LISTED && task->member->variable == symbol;
        if (is_output || (!own->changes && !beside->member) ||
            is_handed_over(decider, task, symbol) ||
            (beside <= task && is_divided(decider, task->member, symbol)))
            return true;
    } else if (symbol_is_automatic(symbol) && varies(decider, symbol)) {
        return true;
    }
    bool is_static = (symbol->scope == SCOPE_STATIC || symbol->scope == SCOPE_GLOBAL) &&
                     !path_indirections(own->path);
    if (make_atomic(decider, own, other) || !(own->is_own || is_static))
        return true;
    return tasking_refuse(
        decider->tasking,
        "line %d changes `%s`, which line %d uses while the call at line %d would "
        "be running: give each call its own",
        (own->changes ? own : other)->line, symbol->name, (own->changes ? other : own)->line,
        task->member->call->position.line);
}

static bool settle_pair(const Decider *decider, const Piece *task, const Piece *beside)
{
    for (guint i = 0; i < task->touches->len; i++) {
        const Touch *own = &g_array_index(task->touches, Touch, i);
        for (guint j = 0; j < beside->touches->len; j++) {
            const Touch *other = &g_array_index(beside->touches, Touch, j);
            if (symbol_identity(own->symbol) == symbol_identity(other->symbol) &&
                (own->changes || other->changes) && paths_overlap(own->path, other->path) &&
                !settle(decider, task, own, beside, other))
                return false;
        }
    }
    return true;
}

/* What a member's result is used for, less its call: the Symbols that it names and sets. */
typedef struct {
    GPtrArray *named, *set;
} Tail;

static void tail_clear(Tail *tail)
{
    g_ptr_array_unref(tail->named);
    g_ptr_array_unref(tail->set);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tail, tail_clear)

/* A loop's tail may only do arithmetic on variables, and on what a parameter points to. */
static bool read_tail(const Member *member, Tail *tail)
{
    bool is_plain = true;
    for (const Statement *at = member->statement; at != member->tail_end->next; at = at->next) {
        g_autoptr(GPtrArray) all = expressions_in(at, NULL);
        g_autoptr(GPtrArray) statements = statements_in(at);
        for (guint i = 0; at != member->statement && i < statements->len; i++) {
            const Statement *inner = statements->pdata[i];
            is_plain &= inner->kind <= STATEMENT_EXPRESSION || inner->kind == STATEMENT_IF;
        }
        for (guint i = 0; i < all->len; i++) {
            const Expression *one = all->pdata[i];
            if (!is_before(one->position, member->call->position) &&
                is_before(one->position, member->call->end) &&
                (one->end.line == 0 || !is_before(member->call->end, one->end)))
                continue;
            if (one->kind == EXPRESSION_NAME && one->symbol && one->symbol != member->variable)
                g_ptr_array_add(tail->named, one->symbol);
            if (one->kind == EXPRESSION_ASSIGN)
                g_ptr_array_add(tail->set, (void *)expression_root(one->first));
            is_plain &= one->kind != EXPRESSION_NEW && one->kind != EXPRESSION_ADDRESS &&
                        !one->lambda &&
                        (one->kind != EXPRESSION_CALL || library_is_pure(expression_callee(one)));
        }
    }
    return is_plain && !g_ptr_array_find(tail->set, NULL, NULL) &&
           !(member->variable && g_ptr_array_find(tail->set, member->variable, NULL));
}

static bool is_named_outside(const Decider *decider, const Member *member)
{
    g_autoptr(GPtrArray) all = expressions_in(decider->tasking->routine->body, NULL);
    for (guint i = 0; member->variable && i < all->len; i++) {
        const Expression *name = all->pdata[i];
        if (expression_is_variable(name, member->variable) &&
            (is_before(name->position, member->statement->position) ||
             !is_before(name->position, end_of(member->tail_end))))
            return true;
    }
    return false;
}

/* The code that takes a result moves to after the wait, past whatever comes between. */
static bool check_tail(const Decider *decider, const Piece *task)
{
    const Member *member = task->member;
    bool is_listed = member->result == RESULT_LISTED;
    if (!is_listed && (member->result != RESULT_DEFERRED || member->ends_group))
        return true;
    g_auto(Tail) tail = {g_ptr_array_new(), g_ptr_array_new()};
    bool holds =
        read_tail(member, &tail) &&
        !(is_listed && (decider->group->members->len > 1 || is_named_outside(decider, member)));
    for (guint i = 0; holds && i < tail.named->len; i++) {
        const Symbol *symbol = tail.named->pdata[i];
        bool is_set = g_ptr_array_find(tail.set, symbol, NULL);
        holds = !(is_listed && declares(decider->group->first, symbol));
        for (const Piece *piece = is_listed ? decider->pieces : task + 1;
             holds && piece < decider->end; piece++) {
            const TracedVariable *used = trace_find(piece->trace, symbol);
            holds = piece->is_tail || !(is_set ? names(piece, symbol) || (used && used->uses->len)
                                               : piece_changes(piece, symbol));
        }
    }
    return holds ||
           tasking_refuse(decider->tasking,
                          "what takes the result of the call at line %d cannot wait for the "
                          "other calls: keep the results in an array, and combine them afterwards",
                          member->call->position.line);
}

static bool can_be_copied(const Tasking *tasking, const Type *type)
{
    const Structure *structure = type_innermost(type)->structure;
    bool has_size = type->kind == TYPE_ARRAY || type->kind == TYPE_STRUCTURE;
    if (!type_is_copyable(type) || type_bytes(type) > LARGEST_COPY_BYTES ||
        (type->kind == TYPE_ARRAY && !type_bytes(type)))
        return false;
    g_autofree char *destructor = has_size && structure && structure->name
                                      ? g_strdup_printf("(?-i)~\\s*%s\\b", structure->name)
                                      : NULL;
    return !destructor || !sources_search(tasking->sources, SOURCES_ALL, destructor).line;
}

/* Whether a reference stands for something that outlasts its trip. */
static bool is_bound_to_place(const Decider *decider, const Symbol *reference)
{
    g_autoptr(GPtrArray) all = statements_in(decider->group->first);
    for (guint i = 0; i < all->len; i++) {
        const Statement *statement = all->pdata[i];
        const Symbol *root = statement->symbol == reference && statement->value
                                 ? expression_root(statement->value)
                                 : NULL;
        if (root)
            return !declares(decider->group->first, root) || root->type->kind == TYPE_POINTER;
    }
    return false;
}

static bool give_clause(const Decider *decider, const Piece *task, const Symbol *symbol)
{
    Member *member = task->member;
    const Type *type = symbol->type;
    const TracedVariable *traced = trace_find(task->trace, symbol);
    bool is_in_place = !type_is_number(type) && (type->kind != TYPE_POINTER || type->name);
    for (guint i = 0; traced && i < traced->uses->len; i++) {
        const Use *use = traced_use(traced, i);
        is_in_place |= !path_indirections(use->path) && (use->is_aliased || use->kind != USE_READ);
    }
    bool keeps_identity = is_divided(decider, member, symbol) ||
                          (piece_changes(task, symbol) && !is_handed_over(decider, task, symbol));
    if (symbol->is_binding)
        return tasking_refuse(decider->tasking,
                              "no task can name the structured binding `%s`: "
                              "make it a plain variable",
                              symbol->name);
    if (keeps_identity || !varies(decider, symbol)) {
        if (symbol == decider->group->board.parameter)
            return true;
        if (keeps_identity || is_in_place || type->is_reference)
            g_ptr_array_add(member->shared, (void *)symbol);
        return true;
    }
    g_ptr_array_add(type->is_reference ? member->rebound : member->copied, (void *)symbol);
    bool writes_elements = false;
    for (guint i = 0; traced && is_vector(type) && i < traced->uses->len; i++)
        writes_elements |= traced_use(traced, i)->kind != USE_READ;
    if (type->is_reference ? is_bound_to_place(decider, symbol)
                           : can_be_copied(decider->tasking, type) &&
                                 (!writes_elements || is_handed_over(decider, task, symbol)))
        return true;
    return tasking_refuse(decider->tasking,
                          "the call at line %d needs its own copy of `%s`, which "
                          "no clause can make",
                          member->call->position.line, symbol->name);
}

static bool changes_through(const Piece *piece, const Symbol *holder)
{
    const TracedVariable *variable = trace_find(piece->trace, holder);
    for (guint i = 0; variable && i < variable->uses->len; i++) {
        const Use *use = traced_use(variable, i);
        if (use->kind != USE_READ && (holder->type->is_reference || path_indirections(use->path)))
            return true;
    }
    return false;
}

/* A variable of the frame that goes by another name too must stay as it is. */
static bool check_holders(const Decider *decider, const Symbol *symbol)
{
    Tasking *tasking = decider->tasking;
    const Statement no_loop = {.kind = STATEMENT_LOOP, .routine = (Routine *)tasking->routine};
    if (!g_hash_table_contains(tasking->traces, symbol))
        g_hash_table_insert(
            tasking->traces, (void *)symbol,
            trace_around(tasking->sources, tasking->routine, &no_loop, symbol, true));
    const TracedVariable *variable =
        trace_find(g_hash_table_lookup(tasking->traces, symbol), symbol);
    for (guint i = 0; variable && i < variable->holders->len; i++) {
        const Symbol *holder = variable->holders->pdata[i];
        bool is_used = !holder, is_changed = !holder || varies(decider, symbol);
        for (const Piece *piece = decider->pieces; holder && piece < decider->end; piece++) {
            is_used |= names(piece, holder);
            is_changed |= piece_changes(piece, symbol) || changes_through(piece, holder);
        }
        if (is_used && is_changed)
            return tasking_refuse(tasking,
                                  "the calls from line %d on may reach the local `%s` through a "
                                  "pointer: allocate it on the heap",
                                  decider->group->first->position.line, symbol->name);
    }
    return true;
}

static bool check_frame(const Decider *decider)
{
    const Tasking *tasking = decider->tasking;
    g_autoptr(GPtrArray) symbols = symbols_in(tasking->routine->body, NULL);
    g_autoptr(GPtrArray) all = expressions_in(tasking->routine->body, NULL);
    for (guint i = 0; i < symbols->len; i++) {
        const Symbol *symbol = symbols->pdata[i];
        bool may_be_held = tasking->routine->unit->dialect == DIALECT_CXX ||
                           (!type_is_number(symbol->type) && symbol->type->kind != TYPE_POINTER);
        for (guint j = 0; !may_be_held && j < all->len; j++) {
            const Expression *address = all->pdata[j];
            may_be_held = address->kind == EXPRESSION_ADDRESS &&
                          expression_is_variable(address->first, symbol);
        }
        if (may_be_held && tasking_owns(tasking, symbol) && !is_vector(symbol->type) &&
            !check_holders(decider, symbol))
            return false;
    }
    return true;
}

static bool check_piece(const Decider *decider, const Piece *piece)
{
    int line = piece->statement->position.line;
    if (piece->trace->obstacle)
        return tasking_refuse(decider->tasking, "line %d was not checked, since %s", line,
                              piece->trace->obstacle);
    for (guint i = 0; i < piece->trace->variables->len; i++) {
        const TracedVariable *variable = piece->trace->variables->pdata[i];
        if (variable->symbol->is_thread_local && variable->uses->len)
            return tasking_refuse(decider->tasking,
                                  "line %d uses `%s`, of which each thread has its own: "
                                  "pass it as an argument",
                                  line, variable->symbol->name);
    }
    for (const Piece *beside = decider->group->is_loop ? decider->pieces : piece + 1;
         piece->member && beside < decider->end; beside++)
        if (!settle_pair(decider, piece, beside))
            return false;
    return !piece->member || check_tail(decider, piece);
}

bool variables_decide(Tasking *tasking, Group *group)
{
    g_autoptr(GArray) pieces = pieces_of(tasking, group);
    const Piece *first = (const Piece *)pieces->data;
    Decider decider = {tasking, group, first, first + pieces->len};
    if (!group->is_loop && group->members->len < 2)
        return true;
    for (const Piece *piece = first; piece < decider.end; piece++)
        if (!check_piece(&decider, piece))
            return false;
    for (const Piece *task = first; task < decider.end; task++) {
        for (guint i = 0; task->member && i < task->symbols->len; i++) {
            const Symbol *symbol = task->symbols->pdata[i];
            bool is_output =
                task->member->result == RESULT_LISTED && task->member->variable == symbol;
            if (symbol_is_automatic(symbol) && routine_holds(tasking->routine, symbol->position) &&
                !is_output &&
                (symbol == task->member->variable || !declares(task->statement, symbol) ||
                 task->member->result == RESULT_DECLARED) &&
                !give_clause(&decider, task, symbol))
                return false;
        }
    }
    return check_frame(&decider);
}
