/* What must fit on a stack once the program is built with -fopenmp. */
#include "planner/accesses/iteration.h"
#include "planner/edits/hazard/checks.h"
#include "planner/source/expression.h"

enum {
    MAIN_STACK_BYTES = (8 << 20) - (256 << 10),
    /* Without -fopenmp, gfortran gives static storage to a local that is larger. */
    LARGEST_STACK_LOCAL = 32 << 10,
};

void check_thread_stack(const Review *review)
{
    uint64_t bytes = review->sharing->private_bytes + review->trace->stack_bytes;
    g_autofree char *size = g_format_size(bytes);
    const char *unsized =
        review->sharing->unsized ? review->sharing->unsized : review->trace->unsized;
    if (bytes > THREAD_STACK_BYTES)
        review_refuse(review,
                      "its private variables and its callees' need %s of stack, and a thread may "
                      "get only 2 MB: allocate the large ones for each thread inside a parallel "
                      "region",
                      size);
    else if (unsized)
        review_note(review, "set OMP_STACKSIZE if `%s` needs over 2 MB of stack", unsized);
}

/* A routine's large locals, and those of the chain of callees that has most. */
typedef struct {
    uint64_t bytes;
    const Symbol *largest;
} Demand;

typedef struct {
    const Review *review;
    GHashTable *demands; /* Routine -> Demand */
    const Routine *routine;
    GPtrArray *locals; /* of Symbol */
    Demand callees;
} FrameSum;

static Demand demand_of(const Review *review, GHashTable *demands, const Routine *routine);

static void note_use(const Expression *expression, void *context)
{
    FrameSum *sum = context;
    const Symbol *symbol = expression->symbol;
    if (symbol && symbol->scope == SCOPE_LOCAL && symbol->owner == sum->routine &&
        symbol != sum->routine->result && !symbol->type->is_reference &&
        type_bytes(symbol->type) > LARGEST_STACK_LOCAL &&
        !g_ptr_array_find(sum->locals, symbol, NULL))
        g_ptr_array_add(sum->locals, (gpointer)symbol);
    const char *name = expression_callee(expression);
    g_autoptr(GPtrArray) callees =
        name ? sources_routines_named(sum->review->sources, sum->routine->unit, name) : NULL;
    for (guint index = 0; callees && index < callees->len; index++) {
        Demand callee = demand_of(sum->review, sum->demands, g_ptr_array_index(callees, index));
        sum->callees = callee.bytes > sum->callees.bytes ? callee : sum->callees;
    }
}

/* Static storage starts as zeros and lasts between calls, and old programs count on both. */
static void check_set_before_use(const Review *review, const Routine *routine, const Symbol *local)
{
    static const Statement NO_LOOP = {.kind = STATEMENT_LOOP};
    g_autoptr(Trace) trace = trace_around(review->sources, routine, &NO_LOOP, local, true);
    const TracedVariable *variable = trace_find(trace, local);
    const Use *first = variable && variable->uses->len ? traced_use(variable, 0) : NULL;
    bool has_helpers = false;
    for (guint index = 0; index < routine->unit->routines->len; index++)
        has_helpers |=
            ((Routine *)g_ptr_array_index(routine->unit->routines, index))->host == routine;
    if (first && !has_helpers && (first->kind == USE_READ || first->kind == USE_UPDATE))
        review_refuse(review,
                      "%s reads `%s` before anything sets it, and -fopenmp moves it from static "
                      "storage to the stack: declare it `save`",
                      review_place(review, first->position), local->name);
}

static Demand demand_of(const Review *review, GHashTable *demands, const Routine *routine)
{
    Demand *demand = g_hash_table_lookup(demands, routine);
    if (demand)
        return *demand;
    demand = g_new0(Demand, 1);
    g_hash_table_insert(demands, (gpointer)routine, demand);
    g_autoptr(GPtrArray) locals = g_ptr_array_new();
    FrameSum sum = {review, demands, routine, locals, {0}};
    statement_visit(routine->body, &(SyntaxVisitor){.expression = note_use, .context = &sum});
    *demand = sum.callees;
    for (guint index = 0; index < locals->len; index++) {
        const Symbol *local = g_ptr_array_index(locals, index);
        demand->bytes += MIN(type_bytes(local->type), G_MAXUINT32);
        if (!demand->largest || type_bytes(local->type) > type_bytes(demand->largest->type))
            demand->largest = local;
        check_set_before_use(review, routine, local);
    }
    return *demand;
}

/* -fopenmp implies -frecursive, in every file that is built with it. */
void check_moved_locals(const Review *review)
{
    if (review->request->has_openmp ||
        !sources_search(review->sources, SOURCES_FORTRAN, "\\w").line)
        return;
    g_autoptr(GHashTable) demands = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) units = sources_units_if(review->sources, "\\w");
    Demand most = {0};
    for (guint outer = 0; outer < units->len; outer++) {
        const Unit *unit = g_ptr_array_index(units, outer);
        for (guint index = 0; dialect_is_fortran(unit->dialect) && index < unit->routines->len;
             index++) {
            Demand demand = demand_of(review, demands, g_ptr_array_index(unit->routines, index));
            most = demand.bytes > most.bytes ? demand : most;
        }
    }
    g_autofree char *size = g_format_size(most.bytes);
    if (most.largest && most.bytes + review->sharing->private_bytes > MAIN_STACK_BYTES)
        review_refuse(review,
                      "-fopenmp moves Fortran's local arrays to the stack, which cannot hold their "
                      "%s: declare `%s` (%s) `save` or `allocatable`",
                      size, most.largest->name, review_place(review, most.largest->position));
}
