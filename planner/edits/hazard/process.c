/* What a program asks of the kernel, and its loads and stores do not show: a handler that runs
 * inside an iteration, two addresses for one page, and a stack that only one thread gets. */
#include "planner/accesses/path.h"
#include "planner/edits/hazard/checks.h"
#include "planner/edits/hazard/mention.h"
#include "planner/source/expression.h"

static const char FAULTS[] = "SIGSEGV SIGBUS SIGFPE SIGILL SIGTRAP";
static const char ENDINGS[] = "exit _exit _Exit quick_exit abort terminate raise kill err errx";

static void visit_routines_with(const Review *review, const char *word,
                                const SyntaxVisitor *visitor)
{
    g_autoptr(GPtrArray) routines =
        sources_routines_with(review->sources, review->loop->routine->unit, g_intern_string(word));
    for (guint index = 0; index < routines->len; index++)
        statement_visit(((Routine *)g_ptr_array_index(routines, index))->body, visitor);
}

static bool ends_program(const Review *review, const Routine *routine, int depth)
{
    const Statement *first = routine->body && depth > 0 ? routine->body->body : NULL;
    for (const Statement *statement = first; statement; statement = statement->next) {
        const char *name = statement->kind == STATEMENT_EXPRESSION && statement->value
                               ? expression_callee(statement->value)
                               : NULL;
        g_autoptr(GPtrArray) callees =
            name ? sources_routines_named(review->sources, routine->unit, name) : NULL;
        bool ends = word_in(name, ENDINGS);
        for (guint index = 0; callees && index < callees->len; index++)
            ends |= ends_program(review, g_ptr_array_index(callees, index), depth - 1);
        if (ends)
            return true;
    }
    return false;
}

typedef struct {
    const Review *review;
    bool has_ending, has_resuming;
} Handlers;

static void weigh_handler(Handlers *handlers, const Expression *operand)
{
    enum { DEEPEST_ENDING = 3 };
    const Review *review = handlers->review;
    g_autoptr(GPtrArray) named =
        operand->kind == EXPRESSION_NAME
            ? sources_routines_named(review->sources, review->loop->routine->unit, operand->text)
            : g_ptr_array_new();
    if (operand->lambda)
        g_ptr_array_add(named, (gpointer)operand->lambda);
    bool ends = false;
    for (guint index = 0; index < named->len; index++)
        ends |= ends_program(review, g_ptr_array_index(named, index), DEEPEST_ENDING);
    handlers->has_ending |= ends || word_in(operand->text, "SIG_DFL SIG_IGN");
    handlers->has_resuming |= named->len && !ends;
}

/* Any routine that is named, and not called, where a fault is named may be its handler. */
static void note_handlers(const Expression *expression, void *context)
{
    const Expression *first = expression->first;
    bool is_other_signal = word_in(expression_callee(expression), "signal") && first->next &&
                           first->next->text && g_str_has_prefix(first->next->text, "SIG") &&
                           !word_in(first->next->text, FAULTS);
    if (is_other_signal)
        return;
    for (const Expression *operand = expression->kind == EXPRESSION_CALL ? first->next : first;
         operand; operand = operand->next)
        weigh_handler(context, operand);
}

static void check_fault_handlers(const Review *review)
{
    g_autoptr(GArray) faults = mentions_of_words(review->sources, FAULTS);
    g_autoptr(GArray) installers =
        faults->len ? mentions_of_words(review->sources, "signal sigaction") : NULL;
    for (guint index = 0; index < faults->len && installers->len; index++) {
        const Mention *fault = &g_array_index(faults, Mention, index);
        Handlers handlers = {.review = review};
        visit_routines_with(review, fault->text,
                            &(SyntaxVisitor){.expression = note_handlers, .context = &handlers});
        if (handlers.has_ending && !handlers.has_resuming)
            continue;
        review_refuse(review,
                      "a handler for `%s` (%s) may run inside an iteration and resume it, and "
                      "what it does is not checked: do that work before the loop",
                      fault->text, review_place(review, fault->position));
        return;
    }
}

static bool stores_through_pointer(const Trace *trace)
{
    for (guint index = 0; index < trace->variables->len; index++) {
        const TracedVariable *variable = g_ptr_array_index(trace->variables, index);
        for (guint at = 0; variable->is_shared && at < variable->uses->len; at++) {
            const Use *use = traced_use(variable, at);
            if (use->kind != USE_READ && path_indirections(use->path))
                return true;
        }
    }
    return trace->opaque_callee != NULL;
}

typedef struct {
    GPtrArray *files;         /* the descriptors of the shared mappings so far */
    const Expression *second; /* a call that may map a page again */
    bool is_shared, is_fixed, is_anonymous;
} Mappings;

static void note_flag(const Expression *expression, void *context)
{
    Mappings *mappings = context;
    mappings->is_shared |= word_in(expression->text, "MAP_SHARED");
    mappings->is_fixed |= word_in(expression->text, "MAP_FIXED MAP_FIXED_NOREPLACE");
    mappings->is_anonymous |= word_in(expression->text, "MAP_ANONYMOUS MAP_ANON");
}

static void note_mapping(const Expression *call, void *context)
{
    enum { DESCRIPTOR = 5 };
    Mappings *mappings = context;
    const Expression *file = word_in(expression_callee(call), "mmap") ? call->first : NULL;
    for (int index = 0; file && index < DESCRIPTOR; index++)
        file = file->next;
    if (!file)
        return;
    mappings->is_shared = mappings->is_fixed = mappings->is_anonymous = false;
    expression_visit(call, &(SyntaxVisitor){.expression = note_flag, .context = mappings});
    if (!mappings->is_shared || mappings->is_anonymous)
        return;
    bool is_again = mappings->is_fixed;
    for (guint index = 0; index < mappings->files->len; index++)
        is_again |= expression_equal(file, g_ptr_array_index(mappings->files, index));
    mappings->second = is_again ? call : mappings->second;
    g_ptr_array_add(mappings->files, (gpointer)file);
}

static void check_mappings(const Review *review)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    Mappings mappings = {.files = files};
    if (stores_through_pointer(review->trace))
        visit_routines_with(review, "mmap",
                            &(SyntaxVisitor){.expression = note_mapping, .context = &mappings});
    if (mappings.second)
        review_refuse(review,
                      "`mmap` at %s may give one page two addresses, which hides conflicts between "
                      "iterations: map it once, and wrap the index",
                      review_place(review, mappings.second->position));
}

static void check_stack_limit(const Review *review)
{
    const char *unsized =
        review->sharing->unsized ? review->sharing->unsized : review->trace->unsized;
    g_autoptr(GArray) limits = unsized ? mentions_of_words(review->sources, "RLIMIT_STACK") : NULL;
    if (limits && limits->len)
        review_refuse(review,
                      "the stack limit that %s asks for is the first thread's alone, and `%s` may "
                      "need it: set OMP_STACKSIZE to as much, and add the pragma by hand",
                      review_place(review, g_array_index(limits, Mention, 0).position), unsized);
}

void check_process(const Review *review)
{
    check_fault_handlers(review);
    check_mappings(review);
    check_stack_limit(review);
}
