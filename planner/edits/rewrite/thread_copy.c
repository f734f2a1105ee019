/* A clause copies a variable only for the loop's own text. One that callees name has to be
 * `threadprivate`, which holds for the whole program; the first thread's copy is the original. */
#include "planner/edits/rewrite/thread_copy.h"

#include "planner/accesses/iteration.h"
#include "planner/accesses/path.h"
#include "planner/edits/rewrite/kinds.h"
#include "planner/edits/rewrite/remainder.h"
#include "planner/edits/sharing/claim.h"
#include "planner/edits/sharing/fate.h"
#include "planner/source/expression.h"

#include <string.h>

typedef struct {
    const Symbol *symbol;
    const char *spelling;
    bool is_shadowed;
} NameSearch;

static void note_symbol(NameSearch *search, const Symbol *symbol)
{
    search->is_shadowed |= symbol && symbol->name == search->symbol->name &&
                           symbol_identity(symbol) != symbol_identity(search->symbol);
}

static void note_declaration(const Statement *statement, void *search)
{
    note_symbol(search, statement->symbol);
}

static void note_name(const Expression *expression, void *context)
{
    NameSearch *search = context;
    if (expression->kind != EXPRESSION_NAME || !expression->symbol)
        return;
    note_symbol(search, expression->symbol);
    if (symbol_identity(expression->symbol) == symbol_identity(search->symbol))
        search->spelling = expression->spelling ? expression->spelling : expression->text;
}

const char *thread_copy_name(const Draft *draft, const TracedVariable *variable)
{
    const Symbol *symbol = variable->symbol;
    const Routine *home = draft->loop->routine;
    NameSearch search = {.symbol = symbol};
    statement_visit(home->body, &(SyntaxVisitor){note_declaration, note_name, &search});
    for (guint index = 0; index < home->parameters->len; index++)
        note_symbol(&search, home->parameters->pdata[index]);
    bool is_in_scope = !dialect_is_fortran(draft->dialect) && !symbol->owner && !home->structure &&
                       symbol->position.file == home->position.file &&
                       symbol->position.line < home->position.line &&
                       !sources_search(draft->sources, SOURCES_ALL, "^\\s*namespace\\s+\\w").line;
    if (search.is_shadowed || (symbol->owner && symbol->owner != home))
        return NULL;
    return search.spelling ? search.spelling : is_in_scope ? symbol->name : NULL;
}

/* The line on which the variable's declaration ends; 0 where that is not plain to see. */
static int declaration_end(const Draft *draft, const Symbol *symbol)
{
    const char *ending = draft->dialect == DIALECT_FORTRAN
                             ? "^[^&;!]*::[^&;!]*(!.*)?$"
                             : "^[^#\\\\]*;\\s*(//[^\\\\]*|/\\*.*\\*/\\s*)?$";
    if (!sources_has(draft->sources, symbol->position.file) ||
        draft->dialect == DIALECT_FIXED_FORTRAN)
        return 0;
    g_autofree char *line =
        sources_line(draft->sources, symbol->position.file, symbol->position.line);
    int depth = 0;
    for (const char *at = line; *at; at++)
        depth += (*at == '{') - (*at == '}');
    /* A line that holds a whole routine ends in a brace, and one that opens a block has too many.
     */
    return g_regex_match_simple(ending, line, G_REGEX_RAW, 0) && strstr(line, symbol->name) &&
                   depth <= 0 && !(depth < 0 && symbol->owner)
               ? symbol->position.line
               : 0;
}

static bool needs_threadprivate(const TracedVariable *variable)
{
    return variable->outside_mention.line != 0;
}

bool thread_copy_is_possible(const Draft *draft, const TracedVariable *variable)
{
    const Symbol *symbol = variable->symbol;
    const Type *type = symbol->type;
    Fate fate = fate_of(draft->sources, draft->loop, draft->trace, variable);
    if (symbol->is_overlaid || symbol->is_thread_local || symbol->is_class_static ||
        symbol->is_binding || type->is_reference || fate.is_reached_otherwise ||
        symbol->scope >= SCOPE_MEMBER || (draft->dialect == DIALECT_CXX && !type_is_copyable(type)))
        return false;
    if (!needs_threadprivate(variable))
        return !dialect_is_fortran(draft->dialect) && symbol_is_automatic(symbol) &&
               type_bytes(type) <= THREAD_STACK_BYTES / 2;
    return !symbol_is_automatic(symbol) && declaration_end(draft, symbol) &&
           (dialect_is_fortran(draft->dialect) ? !draft->trace->opaque_callee
                                               : !fate.is_open_to_other_files) &&
           type_bytes(type) <= THREAD_STACK_BYTES / 2 && !draft->request->has_openmp &&
           !draft_source_has(draft, "pthread_create thrd_create thread jthread async clone tbb");
}

void thread_copy_make(Draft *draft, const TracedVariable *variable)
{
    const Symbol *symbol = variable->symbol;
    const char *name = thread_copy_name(draft, variable);
    if (name)
        g_string_append_printf(draft->region_clauses, " %s(%s)",
                               needs_threadprivate(variable) ? "copyin" : "firstprivate", name);
    /* Thread-local storage comes out of each thread's stack. */
    draft->trace->stack_bytes += type_bytes(symbol->type);
    if (!needs_threadprivate(variable))
        return;
    g_autofree char *words = g_strdup_printf("threadprivate(%s)", symbol->name);
    draft_put_line(draft, (TextPosition){symbol->position.file, declaration_end(draft, symbol), 0},
                   EDIT_BELOW, draft_directive(draft, words));
    g_ptr_array_add(draft->per_thread, (gpointer)symbol->name);
}

/* What the last iteration leaves must be of no use to code that the loop does not run. */
static bool is_read_elsewhere(const Draft *draft, const Symbol *symbol)
{
    const Routine *home = draft->loop->routine;
    g_autoptr(GPtrArray) routines = sources_routines_with(draft->sources, home->unit, symbol->name);
    for (guint index = 0; index < routines->len; index++) {
        const Routine *routine = routines->pdata[index];
        g_autoptr(Trace) trace =
            trace_around(draft->sources, routine, draft->loop, symbol, routine != home);
        const TracedVariable *around = trace_find(trace, symbol);
        if (!around || g_ptr_array_find(draft->trace->routines, routine, NULL))
            continue;
        FOR_EACH_USE (use, around)
            if (use->kind != USE_WRITE && use->cover != COVER_WHOLE)
                return true;
    }
    return false;
}

static bool is_own_storage(G_GNUC_UNUSED const TracedVariable *variable, const Use *use,
                           G_GNUC_UNUSED const void *context)
{
    return !path_indirections(use->path);
}

void copy_scratch(Draft *draft, TracedVariable *variable)
{
    g_autoptr(Claims) claims = claims_match(&draft->finding, draft->trace);
    Claim claim = claims_on(claims, variable);
    bool is_set_first = true, is_changed = false;
    FOR_EACH_USE (use, variable) {
        bool is_own = is_own_storage(variable, use, NULL);
        is_set_first &= !is_own || use->kind == USE_WRITE || use->cover == COVER_WHOLE;
        is_changed |= is_own && use_changes(use);
    }
    /* A trace does not see a scalar that the compiler kept in a register. */
    bool is_scratch =
        is_set_first || (claim.is_scratch && variable->symbol->type->kind > TYPE_POINTER);
    if (!is_changed || !is_scratch || claim.is_reduced || !needs_threadprivate(variable) ||
        remainder_is_blocked_by(draft, variable) || !thread_copy_is_possible(draft, variable) ||
        (!is_set_first && !thread_copy_name(draft, variable) && claim.needs_first_value) ||
        strstr(draft->finding.reason ? draft->finding.reason : "", "is read after the loop") ||
        is_read_elsewhere(draft, variable->symbol))
        return;
    thread_copy_make(draft, variable);
    remainder_settle(draft, variable, is_own_storage, NULL, 1U << DEPENDENCE_PRIVATE);
    draft_add_fix(draft, SHARING_SCRATCH, variable->spelling, "declare `%s` threadprivate",
                  variable->spelling);
}
