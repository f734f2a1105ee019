#include "planner/edits/tasks/pieces.h"

#include "planner/accesses/path.h"
#include "planner/edits/tasks/members.h"

#include <string.h>

typedef struct {
    Tasking *tasking;
    const Group *group;
    GArray *pieces;
} Cutter;

bool is_vector(const Type *type)
{
    return type->kind == TYPE_SEQUENCE && type->name && strstr(type->name, "vector");
}

static void piece_clear(void *data)
{
    g_ptr_array_unref(((Piece *)data)->symbols);
    g_array_unref(((Piece *)data)->touches);
}

static void add_touch(GArray *touches, Touch added)
{
    for (guint i = 0; i < touches->len; i++) {
        const Touch *known = &g_array_index(touches, Touch, i);
        if (known->symbol == added.symbol && known->path == added.path &&
            known->changes == added.changes && known->update == added.update)
            return;
    }
    g_array_append_val(touches, added);
}

/* Outside the frame, only a place that is the same for every task is the text's concern. */
static void add_touches(const Tasking *tasking, const TracedVariable *variable, GArray *touches)
{
    const Symbol *symbol = variable->symbol;
    for (guint i = 0; variable->is_shared && i < variable->uses->len; i++) {
        const Use *use = traced_use(variable, i);
        int indirections = path_indirections(use->path);
        bool is_own = tasking_owns(tasking, symbol) && !indirections &&
                      !(is_vector(symbol->type) && use->path[0] == '[');
        if (!is_own && (indirections > 1 || strstr(use->path, "[*") || use->kind == USE_PASSED))
            continue;
        bool is_update = use->kind == USE_UPDATE && is_atomic_update(use->statement) &&
                         use->target == use->statement->value->first;
        add_touch(touches, (Touch){symbol, use->path, is_own, use->kind != USE_READ,
                                   is_update ? use->statement : NULL, use->position.line});
    }
}

/* It is all of `statement` where `value` is NULL. */
static Piece *add_piece(Cutter *cutter, const Statement *statement, const Expression *value)
{
    Piece piece = {.statement = statement,
                   .trace = value ? tasking_trace_value(cutter->tasking, statement, value)
                                  : tasking_trace(cutter->tasking, statement),
                   .symbols = symbols_in(value ? NULL : statement, value),
                   .touches = g_array_new(false, false, sizeof(Touch))};
    for (guint i = 0; i < piece.trace->variables->len; i++)
        add_touches(cutter->tasking, piece.trace->variables->pdata[i], piece.touches);
    g_array_append_val(cutter->pieces, piece);
    return &g_array_index(cutter->pieces, Piece, cutter->pieces->len - 1);
}

static void add_task(Cutter *cutter, Member *member)
{
    bool is_whole = member->result == RESULT_IN_TASK;
    Piece *piece = add_piece(cutter, member->statement, is_whole ? NULL : member->call);
    piece->member = member;
    if (member->result != RESULT_DECLARED)
        return;
    g_ptr_array_add(piece->symbols, (void *)member->variable);
    add_touch(piece->touches, (Touch){member->variable, path_empty(), .is_own = true,
                                      .changes = true, .line = member->call->position.line});
}

static void cut(Cutter *cutter, const Statement *statement)
{
    bool holds_task = false, is_task = false, is_tail = false;
    for (guint i = 0; statement && i < cutter->group->members->len; i++) {
        Member *member = member_at(cutter->group, i);
        holds_task |= statement_is_inside(member->statement, statement);
        is_tail |= member_tail_holds(member, statement);
        is_task |= member->statement == statement;
        if (member->statement == statement)
            add_task(cutter, member);
    }
    if (!statement || is_task)
        return;
    if (!holds_task) {
        add_piece(cutter, statement, NULL)->is_tail = is_tail;
        return;
    }
    cut(cutter, statement->setup);
    if (statement->value)
        add_piece(cutter, statement, statement->value);
    if (statement->step)
        add_piece(cutter, statement, statement->step);
    for (const Statement *inner = statement->body; inner; inner = inner->next)
        cut(cutter, inner);
    cut(cutter, statement->otherwise);
}

GArray *pieces_of(Tasking *tasking, const Group *group)
{
    Cutter cutter = {tasking, group, g_array_new(false, false, sizeof(Piece))};
    g_array_set_clear_func(cutter.pieces, piece_clear);
    for (const Statement *top = group->first; top != group->last->next; top = top->next)
        cut(&cutter, top);
    return cutter.pieces;
}

bool piece_changes(const Piece *piece, const Symbol *symbol)
{
    for (guint i = 0; i < piece->touches->len; i++) {
        const Touch *touch = &g_array_index(piece->touches, Touch, i);
        if (touch->symbol == symbol && touch->is_own && touch->changes)
            return true;
    }
    return false;
}
