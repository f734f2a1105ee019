/* Calls that leave the loop. Other threads may by then have run later iterations, or not yet run
 * earlier ones. That is borne where the program ends in failure anyway, and nowhere else. */
#include "planner/edits/hazard/checks.h"
#include "planner/source/expression.h"

#include <string.h>

static const char JUMPS[] = "longjmp _longjmp siglongjmp pthread_exit thrd_exit setcontext";
static const char EXITS[] = "exit _exit _Exit quick_exit stop";
static const char ABORTS[] = "abort terminate assert __builtin_trap err errx error";
static const char OUTPUT[] =
    "printf fprintf vprintf vfprintf puts fputs putchar fputc fwrite perror print";

/* Each of the standard library's exceptions, after the one that it derives from. */
static const char *const FAMILIES[][2] = {
    {"logic_error", "invalid_argument domain_error length_error out_of_range"},
    {"runtime_error", "range_error overflow_error underflow_error system_error"},
    {"exception", "logic_error runtime_error bad_alloc bad_cast bad_optional_access"},
};

static bool catches_library_type(const char *handled, const char *name)
{
    for (size_t index = 0; index < G_N_ELEMENTS(FAMILIES) && !word_in(name, handled); index++)
        name = word_in(name, FAMILIES[index][1]) ? FAMILIES[index][0] : name;
    return word_in(name, handled);
}

static bool is_thrown_and_caught(const ForeignCall *call)
{
    const Expression *thrown = call->expression->first->next;
    if (!thrown)
        return false;
    const Type *type = expression_type(thrown);
    for (const Structure *class = type->structure; class; class = class->base)
        if (word_in(class->name, call->handled) ||
            catches_library_type(call->handled, class->library_base))
            return true;
    return catches_library_type(call->handled, type->name ? type->name : expression_callee(thrown));
}

/* Running out of memory is left aside. */
static bool may_throw_out(const ForeignCall *call)
{
    if (word_in("...", call->handled))
        return false;
    if (word_in(call->name, "throw"))
        return !is_thrown_and_caught(call);
    if (call->is_opaque || word_in(call->name, "rethrow_exception throw_with_nested"))
        return !word_in("exception", call->handled);
    if (call->is_method)
        return word_in(call->name, "at substr")
                   ? !catches_library_type(call->handled, "out_of_range")
                   : word_in(call->name, "value") && !word_in("exception", call->handled);
    return word_in(call->name, "stoi stol stoll stoul stoull stof stod stold") &&
           !(catches_library_type(call->handled, "invalid_argument") &&
             catches_library_type(call->handled, "out_of_range"));
}

typedef struct {
    const Review *review;
    const Callers *callers;
    bool leads_to_loop;
    const Statement *handler;
} HandlerSearch;

static void note_loop(const Statement *statement, void *context)
{
    HandlerSearch *search = context;
    search->leads_to_loop |= statement == search->review->loop;
}

static void note_call(const Expression *expression, void *context)
{
    HandlerSearch *search = context;
    search->leads_to_loop |= callers_lead_to_loop(search->callers, search->review, expression);
}

static void note_attempt(const Statement *attempt, void *context)
{
    HandlerSearch *search = context;
    if (search->handler || attempt->caught || !attempt->otherwise || !attempt->otherwise->caught ||
        statement_is_inside(attempt, search->review->loop))
        return;
    statement_visit(attempt->body, &(SyntaxVisitor){note_loop, note_call, search});
    search->handler = search->leads_to_loop ? attempt->otherwise : NULL;
}

/* Returns whether the exception would end the serial program too. */
static bool check_handlers(const Review *review, const ForeignCall *call)
{
    Unit *unit = review->loop->routine->unit;
    const char *place = review_place(review, call->statement->position);
    g_auto(Callers) callers = callers_of_loop(review);
    HandlerSearch search = {.review = review, .callers = &callers};
    g_autoptr(GPtrArray) routines =
        sources_routines_with(review->sources, unit, g_intern_static_string("catch"));
    for (guint index = 0; index < routines->len; index++)
        statement_visit(((Routine *)g_ptr_array_index(routines, index))->body,
                        &(SyntaxVisitor){.statement = note_attempt, .context = &search});
    if (!search.handler && (callers.reach_main || !word_in(call->name, "throw")))
        return true;
    review_refuse(
        review,
        "`%s` at %s may send an exception to a handler %s %s, and none can leave a "
        "parallel loop: catch it in the loop, keep a `std::exception_ptr`, and rethrow it "
        "afterwards",
        call->name, place, search.handler ? "at" : "in",
        search.handler ? review_place(review, search.handler->position)
                       : "a caller that the profile lacks");
    return false;
}

static void note_complaint(const Expression *expression, void *is_found)
{
    *(bool *)is_found |= word_in(expression->text, "stderr cerr perror error_unit");
}

/* An exit with success is the end of a search, unless the code around it reports an error. */
static bool may_end_in_success(const ForeignCall *call)
{
    const Expression *status = call->expression->first->next;
    int64_t value = 0;
    bool complains = false;
    if (status && (expression_constant(status, &value) ? value != 0
                                                       : status->kind == EXPRESSION_NUMBER ||
                                                             word_in(status->text, "EXIT_FAILURE")))
        return false;
    statement_visit(call->statement->parent,
                    &(SyntaxVisitor){.expression = note_complaint, .context = &complains});
    return !complains;
}

/* Returns whether the call is one that ends the program in failure. */
static bool check_call(const Review *review, const ForeignCall *call)
{
    const char *place = review_place(review, call->statement->position);
    if (call->is_method)
        return false;
    if (word_in(call->name, JUMPS) &&
        !(strstr(call->name, "jmp") && review_call(review, "setjmp _setjmp sigsetjmp")))
        review_refuse(review,
                      "`%s` at %s leaves the loop, which no thread may do: set a flag there, and "
                      "act on it after the loop",
                      call->name, place);
    else if (word_in(call->name, EXITS) && !call->is_uniform && may_end_in_success(call))
        review_refuse(
            review,
            "`%s` at %s may end the program with success in the first iteration that gets "
            "there, and threads change which that is: find the least such index with a "
            "reduction, or give an error a failing status",
            call->name, place);
    return word_in(call->name, EXITS) || word_in(call->name, ABORTS);
}

void check_ways_out(const Review *review)
{
    bool is_cxx = review->loop->routine->unit->dialect == DIALECT_CXX;
    const ForeignCall *failure = NULL;
    const ForeignCall *thrower = NULL;
    const ForeignCall *output = NULL;
    for (guint index = 0; index < review->trace->calls->len; index++) {
        const ForeignCall *call = traced_call(review->trace, index);
        if (!output && !call->is_method && !call->is_ordered && word_in(call->name, OUTPUT))
            output = call;
        if (check_call(review, call) && !failure)
            failure = call;
        if (is_cxx && may_throw_out(call) && (!thrower || !word_in(thrower->name, "throw")))
            thrower = call;
    }
    if (thrower && check_handlers(review, thrower) && !failure && word_in(thrower->name, "throw"))
        failure = thrower;
    if (failure)
        review_note(review, "if %s ends the program, later iterations may already have run",
                    review_place(review, failure->statement->position));
    else if (output)
        review_note(review, "if %s prints, threads change the order of its output",
                    review_place(review, output->statement->position));
}
