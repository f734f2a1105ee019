/* Gives each thread its own workspace, by running the statements that make and release the shared
 * one once in each thread. Those are walked as part of the iteration, which shows whether what
 * they make is fresh, and whether they do anything else. */
#include "planner/accesses/iteration.h"
#include "planner/accesses/library_table.h"
#include "planner/accesses/path.h"
#include "planner/edits/rewrite/kinds.h"
#include "planner/edits/rewrite/remainder.h"
#include "planner/edits/rewrite/spelling.h"
#include "planner/edits/sharing/claim.h"
#include "planner/source/expression.h"

static const char MEMORY_ROUTINES[] =
    "malloc calloc aligned_alloc posix_memalign free delete memset memcpy strlen make_unique "
    "make_shared resize reserve assign fill fill_n data get size abort exit perror fprintf fputs "
    "assert __assert_fail";

/* The statements that name one variable outside the loop, as they would run in a thread. */
typedef struct {
    const Draft *draft;
    const Symbol *symbol;
    GPtrArray *making, *releasing; /* of Statement */
    bool can_move;                 /* otherwise they are copied, and the original stays */
    bool is_plain;
} Life;

typedef struct {
    const Symbol *symbol;
    bool is_mentioned, leaves, declares_other;
} Scan;

static void note_mention(const Expression *expression, void *context)
{
    Scan *scan = context;
    scan->is_mentioned |= expression->symbol == scan->symbol;
}

static void note_statement(const Statement *statement, void *context)
{
    Scan *scan = context;
    scan->is_mentioned |= statement->symbol == scan->symbol;
    scan->leaves |= statement->kind == STATEMENT_RETURN || statement->kind == STATEMENT_GOTO ||
                    statement->kind == STATEMENT_UNPARSED;
}

static Scan scan_of(const Statement *statement, const Symbol *symbol)
{
    Scan scan = {.symbol = symbol};
    statement_visit(statement, &(SyntaxVisitor){note_statement, note_mention, &scan});
    return scan;
}

/* One statement for each part of `free(a), free(b)` that names the variable. */
static void add_release(Life *life, const Statement *statement, Expression *action)
{
    if (expression_is(action, EXPRESSION_BINARY, ",")) {
        add_release(life, statement, action->first);
        add_release(life, statement, action->first->next);
    } else if (expression_mentions(action, life->symbol)) {
        Statement *part =
            statement_new(statement->routine->unit, STATEMENT_EXPRESSION, statement->position);
        *part = *statement;
        part->value = action;
        part->starts_line &= action == statement->value;
        life->is_plain &= action->kind == EXPRESSION_CALL;
        g_ptr_array_add(life->releasing, part);
    }
}

static void add_statement(Life *life, const Statement *statement, bool is_after)
{
    Scan scan = scan_of(statement, life->symbol);
    if (!scan.is_mentioned)
        return;
    /* A test that the allocation succeeded stays with the original. */
    if (!is_after && statement->kind == STATEMENT_IF && scan.leaves && !statement->otherwise &&
        !scan_of(statement->body, life->symbol).is_mentioned) {
        life->can_move = false;
        return;
    }
    life->is_plain &= !scan.leaves && (statement->kind != STATEMENT_DECLARATION ||
                                       statement->symbol == life->symbol);
    if (is_after && statement->kind == STATEMENT_EXPRESSION)
        add_release(life, statement, statement->value);
    else
        g_ptr_array_add(is_after ? life->releasing : life->making, (gpointer)statement);
}

static void add_statements(Life *life, const Statement *block)
{
    const Statement *loop = life->draft->loop;
    for (const Statement *one = block->body; one; one = one->next) {
        if (one->kind == STATEMENT_BLOCK && spelling_is_declaration(life->draft->sources, one))
            add_statements(life, one);
        else if (one != loop)
            add_statement(life, one, one->position.line > loop->position.line);
    }
}

/* The statement whose lines hold just this one, or NULL. */
static const Statement *whole_of(const Life *life, const Statement *statement)
{
    const Statement *parent = statement->parent;
    if (statement->kind == STATEMENT_DECLARATION && parent != life->draft->loop->parent)
        statement = parent->body == statement && !statement->next ? parent : NULL;
    g_autofree char *text =
        statement ? spelling_of_statement(life->draft->sources, statement) : NULL;
    return text ? statement : NULL;
}

static char *spell(const Life *life, const Statement *statement)
{
    const Sources *sources = life->draft->sources;
    const char *name = life->symbol->name;
    if (whole_of(life, statement))
        return spelling_of_statement(sources, whole_of(life, statement));
    if (statement->kind != STATEMENT_DECLARATION) {
        g_autofree char *action = statement->kind == STATEMENT_EXPRESSION
                                      ? spelling_of_expression(sources, statement->value)
                                      : NULL;
        return action ? g_strconcat(action, ";", NULL) : NULL;
    }
    g_autofree char *value = spelling_of_initialiser(sources, life->symbol);
    if (!value && life->symbol->initial)
        return NULL;
    return g_strdup_printf("%s(%s) %s%s%s;",
                           life->draft->dialect == DIALECT_C ? "__typeof__" : "decltype", name,
                           name, value ? " = " : "", value ? value : "");
}

static bool is_among(const GPtrArray *statements, const Statement *site)
{
    for (guint index = 0; index < statements->len; index++)
        if (statement_is_inside(site, statements->pdata[index]))
            return true;
    return false;
}

/* Whether what a thread would read of it is still what the original statement did. */
static bool is_unchanged_since(const Draft *draft, const TracedVariable *variable, const Use *read)
{
    const Symbol *symbol = variable->symbol;
    const Routine *home = draft->loop->routine;
    g_autoptr(GPtrArray) routines = sources_routines_with(draft->sources, home->unit, symbol->name);
    bool is_next = read->site->next == draft->loop ||
                   (read->site->kind == STATEMENT_DECLARATION && !read->site->next &&
                    read->site->parent->next == draft->loop);
    for (guint index = 0; !is_next && !symbol->type->is_const && index < routines->len; index++) {
        const Routine *routine = routines->pdata[index];
        if (symbol->owner && routine != symbol->owner)
            continue;
        g_autoptr(Trace) trace = trace_around(draft->sources, routine, draft->loop, symbol, true);
        const TracedVariable *around = trace_find(trace, symbol);
        if (!around)
            continue;
        FOR_EACH_USE (use, around) {
            int line = use->site->position.line;
            if (uses_conflict(use, read) && !use->is_declaration &&
                (routine != home ||
                 (line >= read->site->position.line && line < draft->loop->position.line)))
                return false;
        }
    }
    return true;
}

static bool only_makes_memory(const Life *life, const Trace *trace)
{
    FOR_EACH_VARIABLE (variable, trace) {
        FOR_EACH_USE (use, variable) {
            bool is_implied = use->site == life->draft->loop && use->statement != use->site;
            bool is_making = is_implied || is_among(life->making, use->site);
            if (!variable->is_shared || (!is_making && !is_among(life->releasing, use->site)))
                continue;
            bool is_message = word_in(variable->symbol->name, "stderr cerr");
            if (!is_message && (use_changes(use) ||
                                (is_making && !is_unchanged_since(life->draft, variable, use))))
                return false;
            FOR_EACH_USE (other, variable)
                if (!is_message && uses_conflict(use, other))
                    return false;
        }
    }
    for (guint index = 0; index < trace->calls->len; index++) {
        const ForeignCall *call = traced_call(trace, index);
        bool is_report = word_in(call->name, "perror fprintf fputs");
        bool is_implied = call->site == life->draft->loop && call->statement != call->site;
        if ((is_implied || is_among(life->making, call->site) ||
             is_among(life->releasing, call->site)) &&
            ((!word_in(call->name, MEMORY_ROUTINES) && !library_is_pure(call->name)) ||
             (is_report && (call->is_uniform || !is_among(life->making, call->site)))))
            return false;
    }
    return !trace->obstacle;
}

static bool is_scratch(const Draft *draft, const TracedVariable *variable)
{
    g_autoptr(Claims) claims = claims_match(&draft->finding, draft->trace);
    Claim claim = claims_on(claims, variable);
    const Symbol *symbol = variable->symbol;
    FOR_EACH_USE (use, variable)
        if (use->kind == USE_UPDATE && !strchr(use->path, '*') && use->cover == COVER_NONE)
            return false;
    return claim.is_scratch && !claim.is_reduced && !remainder_is_blocked_by(draft, variable) &&
           symbol->scope == SCOPE_LOCAL && symbol->owner == draft->loop->routine &&
           !symbol->type->is_reference && !variable->outside_mention.line;
}

static bool is_spelt(const Life *life, const GPtrArray *statements)
{
    for (guint index = 0; index < statements->len; index++) {
        g_autofree char *text = spell(life, statements->pdata[index]);
        if (!text)
            return false;
    }
    return true;
}

static bool find_life(Life *life)
{
    const Draft *draft = life->draft;
    add_statements(life, draft->loop->parent);
    const Statement *declaration = life->making->len ? life->making->pdata[0] : NULL;
    if (!life->is_plain || !declaration || declaration->symbol != life->symbol ||
        !is_spelt(life, life->making) || !is_spelt(life, life->releasing))
        return false;
    g_autoptr(Trace) trace =
        trace_extended_loop(draft->sources, draft->loop, life->making, life->releasing);
    return only_makes_memory(life, trace);
}

static void write_statements(Draft *draft, const Life *life, Spot spot, const GPtrArray *statements)
{
    for (guint index = 0; index < statements->len; index++) {
        g_ptr_array_add(draft->spots[spot], spell(life, statements->pdata[index]));
        if (life->can_move)
            draft_delete(draft, whole_of(life, statements->pdata[index]));
    }
}

static bool have_own_lines(const Life *life, const GPtrArray *statements)
{
    for (guint index = 0; index < statements->len; index++)
        if (!whole_of(life, statements->pdata[index]))
            return false;
    return true;
}

void give_workspaces(Draft *draft, const GPtrArray *refused)
{
    const Statement *loop = draft->loop;
    g_autoptr(GPtrArray) opening = g_ptr_array_new();
    g_autoptr(GPtrArray) closing = g_ptr_array_new();
    if (dialect_is_fortran(draft->dialect) || loop->routine->has_goto ||
        loop->parent->kind != STATEMENT_BLOCK)
        return;
    for (guint index = 0; index < refused->len; index++) {
        const TracedVariable *variable = refused->pdata[index];
        g_autoptr(GPtrArray) making = g_ptr_array_new();
        g_autoptr(GPtrArray) releasing = g_ptr_array_new();
        Life life = {draft, variable->symbol, making, releasing, true, true};
        if (!is_scratch(draft, variable) || !find_life(&life))
            continue;
        life.can_move &= have_own_lines(&life, making) && have_own_lines(&life, releasing);
        write_statements(draft, &life, SPOT_OPENING, making);
        write_statements(draft, &life, SPOT_CLOSING, releasing);
        g_ptr_array_extend(opening, making, NULL, NULL);
        g_ptr_array_extend(closing, releasing, NULL, NULL);
        draft_add_fix(draft, SHARING_SCRATCH, variable->spelling, "make `%s` once in each thread",
                      variable->spelling);
    }
    if (!opening->len)
        return;
    trace_free(draft->trace);
    draft->trace = trace_extended_loop(draft->sources, loop, opening, closing);
}
