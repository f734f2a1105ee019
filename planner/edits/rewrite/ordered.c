/* Runs the statements that share something in an `ordered` block, so that they see and do just what
 * they did in the serial loop. That suits any dependence whose two ends lie in the block: output,
 * appending, a running checksum, a best value. It pays where the block is a small part of an
 * iteration, and an iteration takes much longer than passing the turn to another core. */
#include "planner/edits/rewrite/cost.h"
#include "planner/edits/rewrite/hoist.h"
#include "planner/edits/rewrite/kinds.h"
#include "planner/edits/rewrite/remainder.h"
#include "planner/edits/rewrite/spelling.h"
#include "planner/edits/sharing/claim.h"
#include "planner/source/expression.h"

/* A place in the loop's own text from which something is done. */
typedef struct {
    const Statement *site;
    const Expression *via;
} Origin;

typedef struct {
    Draft *draft;
    GArray *origins; /* of Origin: what must be in the block */
    const Statement *first, *last;
    GPtrArray *hoisted; /* the calls that move out of `first` */
} Block;

static void add_origin(GArray *origins, const Statement *site, const Expression *via)
{
    g_array_append_vals(origins, &(Origin){site, via}, 1);
}

static bool holds_line(const Statement *statement, SourcePosition position)
{
    return statement_holds(
        statement,
        (TextPosition){position.file ? position.file : statement->position.file, position.line, 0});
}

typedef struct {
    SourcePosition position;
    const Statement *found;
} LineSearch;

static void note_statement(const Statement *statement, void *context)
{
    LineSearch *search = context;
    bool is_better = !search->found || search->found->position.line < statement->position.line;
    if (statement->kind != STATEMENT_BLOCK && holds_line(statement, search->position) && is_better)
        search->found = statement;
}

/* Adds where one end of a dependence may be reached from, and says whether there is such a place.
 * A routine that the whole body calls counts only where it is given something shared. */
static bool find_origins(const Draft *draft, SourcePosition end, bool is_call, GArray *origins)
{
    const Trace *trace = draft->trace;
    guint known = origins->len;
    FOR_EACH_VARIABLE (variable, trace)
        FOR_EACH_USE (use, variable)
            if (variable->is_shared && !is_call && claim_is_at(use, &end) &&
                use->site != draft->loop)
                add_origin(origins, use->site, use->via);
    for (guint index = 0; (is_call || origins->len == known) && index < trace->calls->len;
         index++) {
        const ForeignCall *call = traced_call(trace, index);
        if (holds_line(call->statement, end) && call->statement->position.line <= end.line &&
            (!call->statement->body || end.line <= call->statement->body->position.line))
            add_origin(origins, call->site, call->via ? call->via : call->expression);
    }
    if (origins->len > known)
        return true;
    for (guint index = 0; index < trace->entries->len; index++) {
        const RoutineEntry *entry = &g_array_index(trace->entries, RoutineEntry, index);
        if (routine_holds(entry->routine, (TextPosition){end.file, end.line, 0}))
            add_origin(origins, entry->site, entry->via);
    }
    LineSearch search = {end, NULL};
    statement_visit(draft->loop->body, &(SyntaxVisitor){note_statement, NULL, &search});
    if (search.found)
        add_origin(origins, search.found, NULL);
    return origins->len > known;
}

static void add_conflicting_uses(GArray *origins, const TracedVariable *variable)
{
    FOR_EACH_USE (use, variable) {
        bool conflicts = false;
        FOR_EACH_USE (other, variable)
            conflicts |= uses_conflict(use, other) && (use->variation != VARIATION_INDEXED ||
                                                       other->variation != VARIATION_INDEXED);
        if (conflicts)
            add_origin(origins, use->site, use->via);
    }
}

/* A value in a register has lines of the compiler's choosing, so the text alone places it. */
static bool find_dependence(const Draft *draft, const Dependence *dependence, GArray *origins)
{
    bool is_named = false, is_call = dependence->kind == DEPENDENCE_STATE;
    if (dependence->kind == DEPENDENCE_EXIT)
        return false;
    FOR_EACH_VARIABLE (variable, draft->trace) {
        if (is_call || !variable->is_shared || !dependence_names(dependence, variable))
            continue;
        guint known = origins->len;
        add_conflicting_uses(origins, variable);
        is_named |= origins->len > known && (dependence->storage == STORAGE_REGISTER ||
                                             type_is_number(variable->symbol->type));
    }
    return is_named || (find_origins(draft, dependence->sink, is_call, origins) &&
                        (!dependence->source.line ||
                         find_origins(draft, dependence->source, is_call, origins)));
}

static bool is_declaration(const Draft *draft, const Statement *statement)
{
    return !dialect_is_fortran(draft->dialect) &&
           spelling_is_declaration(draft->sources, statement);
}

/* The smallest statement that holds all the origins, and runs at most once in an iteration. */
static const Statement *common_statement(const Block *block)
{
    const Draft *draft = block->draft;
    const Statement *loop = draft->loop;
    const Statement *common = g_array_index(block->origins, Origin, 0).site;
    for (guint index = 0; index < block->origins->len; index++) {
        const Statement *site = g_array_index(block->origins, Origin, index).site;
        if (!statement_is_inside(site, loop->body))
            return NULL;
        while (!statement_is_inside(site, common))
            common = common->parent;
    }
    for (const Statement *inner = common; inner != loop->body; inner = inner->parent) {
        const Statement *parent = inner->parent;
        bool is_branch = parent->kind == STATEMENT_IF && inner != parent->setup && parent->value;
        bool is_braced = parent->kind == STATEMENT_BLOCK && !is_declaration(draft, parent);
        bool is_seen = (inner->kind == STATEMENT_BLOCK && dialect_is_fortran(draft->dialect)) ||
                       draft_can_wrap(draft, inner);
        if ((!is_branch && !is_braced) ||
            (inner == common && (!is_seen || is_declaration(draft, inner))))
            common = parent;
    }
    return common;
}

typedef struct {
    const Block *block;
    const Symbol *symbol;
    bool is_found;
} Scan;

static bool is_in_range(const Block *block, const Statement *statement)
{
    for (const Statement *one = block->first;; one = one->next) {
        if (statement_is_inside(statement, one))
            return true;
        if (one == block->last)
            return false;
    }
}

static void note_jump(const Statement *statement, void *context)
{
    Scan *scan = context;
    bool is_local = statement->kind == STATEMENT_BREAK || statement->kind == STATEMENT_CONTINUE ||
                    statement->kind == STATEMENT_CASE;
    scan->is_found |=
        statement->routine == scan->block->draft->loop->routine &&
        (is_local ? !statement->target || !is_in_range(scan->block, statement->target)
                  : statement->kind == STATEMENT_GOTO || statement->kind == STATEMENT_LABEL);
}

static bool holds_origin(const Block *block, const Statement *statement)
{
    for (guint index = 0; index < block->origins->len; index++)
        if (statement_is_inside(g_array_index(block->origins, Origin, index).site, statement))
            return true;
    return false;
}

/* The braces end the scope of what it declares, so then it takes in the rest of its block. */
static void narrow_to_children(Block *block, const Statement *common)
{
    bool declares = false;
    block->first = block->last = NULL;
    for (const Statement *child = common->body; child; child = child->next) {
        if (!declares && !holds_origin(block, child))
            continue;
        block->first = block->first ? block->first : child;
        for (const Statement *one = block->last ? block->last : child; one != child->next;
             one = one->next)
            declares |= is_declaration(block->draft, one);
        block->last = child;
    }
}

static bool find_range(Block *block)
{
    const Draft *draft = block->draft;
    const Statement *common = block->first = block->last = common_statement(block);
    if (common && common->kind == STATEMENT_BLOCK && !is_declaration(draft, common))
        narrow_to_children(block, common);
    if (!block->first || draft->loop->routine->has_goto)
        return false;
    Scan jumps = {block, NULL, false};
    for (const Statement *one = block->first; one != block->last->next; one = one->next)
        statement_visit(one, &(SyntaxVisitor){.statement = note_jump, .context = &jumps});
    return !jumps.is_found && draft_can_wrap(draft, block->first) &&
           draft_can_wrap(draft, block->last);
}

static void note_mention(const Expression *expression, void *context)
{
    Scan *scan = context;
    scan->is_found |= expression->symbol == scan->symbol;
}

static bool is_mentioned_by(const Expression *call, const Symbol *symbol)
{
    Scan scan = {NULL, symbol, false};
    expression_visit(call, &(SyntaxVisitor){.expression = note_mention, .context = &scan});
    return scan.is_found;
}

/* It does nothing that has to be in order, and changes nothing that its statement names. */
static bool can_go_first(const Expression *call, const void *context)
{
    const Block *block = context;
    g_autoptr(GPtrArray) alone = g_ptr_array_new();
    g_ptr_array_add(alone, (gpointer)call);
    for (guint index = 0; index < block->origins->len; index++)
        if (hoist_holds(alone, g_array_index(block->origins, Origin, index).via))
            return false;
    FOR_EACH_VARIABLE (variable, block->draft->trace) {
        bool is_changed_inside = false, is_used_beside = false, is_changed_beside = false;
        FOR_EACH_USE (use, variable) {
            bool is_inside = hoist_holds(alone, use->via);
            is_changed_inside |= is_inside && use_changes(use);
            is_used_beside |= !is_inside && use->site == block->first;
            is_changed_beside |= !is_inside && use->site == block->first && use_changes(use);
        }
        if ((is_changed_inside && is_used_beside && !is_mentioned_by(call, variable->symbol)) ||
            (is_changed_beside && is_mentioned_by(call, variable->symbol)))
            return false;
    }
    return true;
}

static bool is_inside(const Block *block, Origin origin)
{
    return is_in_range(block, origin.site) && !hoist_holds(block->hoisted, origin.via);
}

static bool is_use_inside(const Block *block, const TracedVariable *variable, const Use *use)
{
    for (guint index = 0; use->site == block->first && index < block->hoisted->len; index++)
        if (is_mentioned_by(block->hoisted->pdata[index], variable->symbol))
            return false;
    return is_inside(block, (Origin){use->site, use->via});
}

static bool is_confined(const TracedVariable *variable, const Use *use, const void *context)
{
    bool holds = is_use_inside(context, variable, use);
    FOR_EACH_USE (other, variable)
        holds = holds && (!uses_conflict(use, other) || is_use_inside(context, variable, other));
    return holds;
}

static void settle(const Block *block)
{
    Draft *draft = block->draft;
    const char *what = block->first->position.line == block->last->end_line ? "line" : "lines";
    g_autofree char *lines = g_strdup_printf(what[4] ? "%s %d-%d" : "%s %d", what,
                                             block->first->position.line, block->last->end_line);
    for (guint index = finding_dependence_count(&draft->finding); index-- > 0;) {
        const Dependence *dependence = finding_dependence(&draft->finding, index);
        g_autoptr(GArray) origins = g_array_new(FALSE, FALSE, sizeof(Origin));
        bool holds = find_dependence(draft, dependence, origins);
        for (guint at = 0; at < origins->len; at++)
            holds &= is_inside(block, g_array_index(origins, Origin, at));
        if (!holds)
            continue;
        draft_add_fix(draft, SHARING_VALUE, dependence->name, "run %s in an `ordered` block",
                      lines);
        remainder_remove_dependence(draft, index);
    }
    FOR_EACH_VARIABLE (variable, draft->trace)
        if (variable->is_shared && !variable->symbol->is_thread_local &&
            variable != draft->trace->index &&
            remainder_remove_uses(draft, variable, is_confined, block))
            draft_add_fix(draft, SHARING_VALUE, variable->spelling, "run %s in an `ordered` block",
                          lines);
    for (guint index = 0; index < draft->trace->calls->len; index++) {
        ForeignCall *call = &g_array_index(draft->trace->calls, ForeignCall, index);
        call->is_ordered = is_inside(block, (Origin){call->site, call->via});
    }
}

static double serial_share(const Block *block)
{
    const Trace *trace = block->draft->trace;
    g_autoptr(GPtrArray) inside = g_ptr_array_new();
    g_autoptr(GPtrArray) outside = g_ptr_array_new();
    for (guint index = 0; index < trace->entries->len; index++) {
        const RoutineEntry *entry = &g_array_index(trace->entries, RoutineEntry, index);
        if (entry->call == entry->via)
            g_ptr_array_add(is_inside(block, (Origin){entry->site, entry->via}) ? inside : outside,
                            (gpointer)(entry->routine->name ? entry->routine->name : "operator"));
    }
    for (guint index = 0; index < trace->calls->len; index++) {
        const ForeignCall *call = traced_call(trace, index);
        if (!call->via)
            g_ptr_array_add(is_inside(block, (Origin){call->site, call->expression}) ? inside
                                                                                     : outside,
                            (gpointer)call->name);
    }
    return cost_of_statements(block->draft, block->first->position.line, block->last->end_line,
                              inside, outside);
}

static void write_block(const Block *block)
{
    Draft *draft = block->draft;
    const Statement *first = block->first;
    bool is_fortran = dialect_is_fortran(draft->dialect);
    bool needs_braces = first != block->last || is_declaration(draft, first);
    bool needs_scope = block->hoisted->len && first->parent->kind != STATEMENT_BLOCK;
    g_autofree char *declarations = hoist_write(draft, block->hoisted);
    g_autofree char *opening =
        g_strconcat(needs_scope ? "{\n" : "", declarations, draft_directive(draft, "ordered"),
                    needs_braces && !is_fortran ? "\n{" : "", NULL);
    draft_put_before(draft, first, opening);
    if (is_fortran)
        draft_put_after(draft, block->last, first, draft_directive(draft, "end ordered"));
    else if (needs_braces || needs_scope)
        draft_put_after(draft, block->last, first, needs_braces && needs_scope ? "}\n}" : "}");
}

void keep_in_order(Draft *draft, const GPtrArray *refused)
{
    g_autoptr(GArray) origins = g_array_new(FALSE, FALSE, sizeof(Origin));
    for (guint index = 0; index < finding_dependence_count(&draft->finding); index++) {
        const Dependence *dependence = finding_dependence(&draft->finding, index);
        if (dependence_blocks(dependence) && !find_dependence(draft, dependence, origins))
            return;
    }
    for (guint index = 0; index < refused->len; index++)
        add_conflicting_uses(origins, refused->pdata[index]);
    Block block = {.draft = draft, .origins = origins};
    if (!origins->len || !find_range(&block))
        return;
    g_autoptr(GPtrArray) hoisted = block.hoisted =
        hoist_find(draft, block.first, can_go_first, &block);
    const Statement *body = draft->loop->body;
    if (!hoisted->len &&
        (block.first == body ||
         (block.first == body->body && body->kind == STATEMENT_BLOCK && !block.last->next)))
        return;
    write_block(&block);
    draft->serial_share += serial_share(&block);
    settle(&block);
    draft->is_ordered = true;
    draft->hand_offs += 2;
}
