/* Settings that belong to a thread. A new thread inherits its parent's floating-point modes, but
 * OpenMP keeps its threads, so they miss every change after the first parallel loop. */
#include "planner/accesses/library_table.h"
#include "planner/edits/hazard/checks.h"
#include "planner/edits/hazard/mention.h"
#include "planner/source/expression.h"

static const char MODE_SETTERS[] =
    "fesetround fesetenv feupdateenv feholdexcept fesetmode feenableexcept fedisableexcept "
    "_mm_setcsr _MM_SET_FLUSH_ZERO_MODE _MM_SET_DENORMALS_ZERO_MODE _MM_SET_ROUNDING_MODE "
    "_MM_SET_EXCEPTION_MASK _FPU_SETCW __builtin_ia32_ldmxcsr ieee_set_rounding_mode "
    "ieee_set_underflow_mode ieee_set_halting_mode ieee_set_status ieee_set_modes";
static const char THREAD_BOUND[] =
    "pthread_self gettid pthread_getspecific pthread_setspecific tss_get tss_set thrd_current "
    "sigprocmask pthread_sigmask fork vfork swapcontext omp_get_thread_num omp_get_num_threads";

typedef struct {
    const Review *review;
    Unit *unit;
    int line; /* of the first loop, or call of the program's own code */
} FirstWork;

static void note_loop(const Statement *statement, void *context)
{
    FirstWork *work = context;
    if (statement->kind == STATEMENT_LOOP)
        work->line = MIN(work->line, statement->position.line);
}

static void note_call(const Expression *expression, void *context)
{
    FirstWork *work = context;
    const char *name = expression_callee(expression);
    g_autoptr(GPtrArray) named =
        name ? sources_routines_named(work->review->sources, work->unit, name) : NULL;
    if (named && named->len)
        work->line = MIN(work->line, expression->position.line);
}

/* Whether it is in `main`, before anything that could start threads. */
static bool is_at_start(const Review *review, const Mention *mention)
{
    FirstWork work = {review, (Unit *)mention->unit, G_MAXINT};
    g_autoptr(GPtrArray) mains =
        sources_routines_named(review->sources, work.unit, g_intern_static_string("main"));
    for (guint index = 0; index < mains->len; index++) {
        const Routine *routine = g_ptr_array_index(mains, index);
        if (!routine_holds(routine, mention->position))
            continue;
        statement_visit(routine->body, &(SyntaxVisitor){note_loop, note_call, &work});
        return mention->position.line < work.line;
    }
    return false;
}

static void check_floating_point(const Review *review)
{
    g_autoptr(GArray) setters = mentions_of_words(review->sources, MODE_SETTERS);
    Mention assembly = {
        .text = "asm",
        .position = sources_search(review->sources, SOURCES_ALL, "\"[^\"\\n]*(?:ldmxcsr|fldcw)\\b"),
    };
    g_array_append_vals(setters, &assembly, assembly.position.line > 0);
    for (guint index = 0; index < setters->len; index++) {
        const Mention *setter = &g_array_index(setters, Mention, index);
        if (setter->unit && is_at_start(review, setter))
            continue;
        review_refuse(review,
                      "`%s` at %s sets a floating-point mode for its own thread only: set it once "
                      "at the top of `main`, or in every thread of a parallel region",
                      setter->text, review_place(review, setter->position));
        return;
    }
}

static bool may_mind_locale(const Trace *trace)
{
    for (guint index = 0; index < trace->calls->len; index++)
        if (!library_is_pure(traced_call(trace, index)->name))
            return true;
    return false;
}

static void check_locale(const Review *review)
{
    g_autoptr(GArray) setters = mentions_of_words(review->sources, "uselocale");
    const ForeignCall *change = review_call(review, "setlocale");
    if (change)
        review_refuse(review,
                      "`setlocale` at %s changes the locale of all threads: set it before the loop",
                      review_place(review, change->statement->position));
    else if (setters->len && may_mind_locale(review->trace))
        review_refuse(review,
                      "`uselocale` at %s sets a locale for its own thread only: call it in every "
                      "thread of a parallel region, or use `setlocale`",
                      review_place(review, g_array_index(setters, Mention, 0).position));
}

void check_modes(const Review *review)
{
    const ForeignCall *bound = review_call(review, THREAD_BOUND);
    if (bound)
        review_refuse(review,
                      "`%s` at %s depends on the thread that calls it: move it out of the loop",
                      bound->name, review_place(review, bound->statement->position));
    if (review->trace->may_use_reals || review->trace->calls->len)
        check_floating_point(review);
    check_locale(review);
}
