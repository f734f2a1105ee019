/* `errno` and the floating-point flags are sticky, and each thread has its own. So a read that may
 * see what an iteration left would miss what other threads raised. `signgam` is one for all.
 *
 * Each routine that reads a status is scanned in order, to learn what set it last. */
#include "planner/accesses/library_table.h"
#include "planner/edits/hazard/checks.h"
#include "planner/source/expression.h"

typedef struct {
    const char *name;
    const char *readers;
    const char *reporters; /* they only put it into a message */
    const char *resetters;
    const char *remedy;
} Status;

static const Status ERRNO = {
    "`errno`",
    "errno __errno_location",
    "perror err warn",
    "",
    "clear and test it inside each iteration, and gather the result with a reduction",
};
static const Status FLAGS = {
    "floating-point flags",
    "fetestexcept fegetexceptflag _MM_GET_EXCEPTION_STATE ieee_get_flag",
    "",
    "feclearexcept _MM_SET_EXCEPTION_STATE ieee_set_flag",
    "clear and test them inside each iteration, and gather the result with a reduction",
};

static const char SETS_NO_ERRNO[] =
    "abs labs llabs fabs fabsf fmin fminf fmax fmaxf min max clamp floor floorf ceil ceilf round "
    "trunc copysign isnan isinf isfinite memcpy memmove memset memcmp strlen strcmp strncmp swap "
    "fill copy sort accumulate free delete assert abort exit __builtin_expect";
/* These set it for a bad argument, and nothing in their result need show that. */
static const char SETS_ERRNO_SILENTLY[] = "strtol strtoll strtoul strtoull strtod strtof strtold";

/* What set a status last, from the most doubtful. */
typedef enum {
    SETTER_LOOP,
    SETTER_CALLER,
    SETTER_CALL, /* whose result has yet to be tested for failure */
    SETTER_KNOWN,
} Setter;

typedef struct {
    const Review *review;
    const Status *status;
    const Callers *callers;
    Setter setter;
    TextPosition exposed; /* the first read that may see what the loop left; line 0 for none */
} Scan;

static void note_read(Scan *scan, const Expression *read, bool is_report)
{
    if (!scan->exposed.line && scan->setter < (is_report ? SETTER_CALLER : SETTER_KNOWN))
        scan->exposed = read->position;
}

static bool is_read(const Scan *scan, const Expression *expression)
{
    return expression_is(expression, EXPRESSION_NAME, scan->status->readers) &&
           !(expression->symbol && symbol_is_automatic(expression->symbol));
}

/* `errno == EINTR` is about a system call, and says nothing of what arithmetic left. */
static bool tests_system_error(const Scan *scan, const Expression *test)
{
    if (!expression_is(test, EXPRESSION_BINARY, "== !=") || !is_read(scan, test->first))
        return false;
    const Expression *code = test->first->next;
    return code->kind == EXPRESSION_NAME && code->text[0] == 'E' &&
           !word_in(code->text, "EDOM ERANGE") && scan->setter != SETTER_LOOP;
}

static void scan_statement(Scan *scan, const Statement *statement);

static void scan_call(Scan *scan, const Expression *call, bool is_used)
{
    const char *name = expression_callee(call);
    bool may_fail = scan->status == &ERRNO && is_used && !word_in(name, SETS_NO_ERRNO) &&
                    !word_in(name, SETS_ERRNO_SILENTLY) && !library_is_pure(name) &&
                    expression_type(call)->kind != TYPE_REAL;
    if (word_in(name, scan->status->reporters))
        note_read(scan, call, true);
    else if (word_in(name, scan->status->resetters))
        scan->setter = SETTER_KNOWN;
    else if (callers_lead_to_loop(scan->callers, scan->review, call))
        scan->setter = SETTER_LOOP;
    else if (may_fail)
        scan->setter = MAX(scan->setter, SETTER_CALL);
}

static void scan_expression(Scan *scan, const Expression *expression, bool is_used)
{
    if (!expression || tests_system_error(scan, expression))
        return;
    const Expression *first = expression->first;
    if (is_read(scan, expression)) {
        note_read(scan, expression, false);
    } else if (expression->kind == EXPRESSION_ASSIGN && is_read(scan, first)) {
        scan_expression(scan, first->next, true);
        scan->setter = SETTER_KNOWN;
    } else if (word_in(expression_callee(expression), "strerror") && first->next &&
               is_read(scan, first->next)) {
        note_read(scan, expression, true);
    } else if (expression->lambda) {
        Setter outside = scan->setter;
        scan->setter = MIN(outside, SETTER_CALLER);
        scan_statement(scan, expression->lambda->body);
        scan->setter = scan->setter == SETTER_LOOP ? SETTER_LOOP : outside;
    } else {
        for (const Expression *operand = first; operand; operand = operand->next) {
            scan_expression(scan, operand, true);
            if (scan->setter == SETTER_CALL && operand == first && word_in(expression->text, "&&"))
                scan->setter = SETTER_KNOWN;
        }
        if (expression->kind == EXPRESSION_CALL)
            scan_call(scan, expression, is_used);
    }
}

/* A branch that follows a call is taken to be the one where the call failed. */
static Setter scan_branch(Scan *scan, const Statement *branch, Setter before)
{
    scan->setter = before == SETTER_CALL ? SETTER_KNOWN : before;
    scan_statement(scan, branch);
    return MIN(scan->setter, before);
}

static void scan_statement(Scan *scan, const Statement *statement)
{
    if (!statement)
        return;
    scan_statement(scan, statement->setup);
    scan_expression(scan, statement->value, statement->kind != STATEMENT_EXPRESSION);
    Setter before = statement == scan->review->loop ? SETTER_LOOP : scan->setter;
    if (statement->kind == STATEMENT_BLOCK) {
        for (const Statement *inner = statement->body; inner; inner = inner->next)
            scan_statement(scan, inner);
    } else if (statement->kind == STATEMENT_LOOP) {
        scan->setter = before;
        scan_statement(scan, statement->body);
        scan->setter = MIN(scan->setter, before);
        /* The next trip sees what this one left. */
        if (scan->setter < before) {
            scan_expression(scan, statement->value, true);
            scan->setter = scan_branch(scan, statement->body, SETTER_LOOP);
        }
    } else if (statement->body) {
        Setter taken = scan_branch(scan, statement->body, before);
        bool is_handler = statement->otherwise && statement->otherwise->caught;
        Setter other = scan_branch(scan, statement->otherwise, is_handler ? taken : before);
        scan->setter = MIN(taken, other);
    }
}

static GPtrArray *routines_with_any(const Review *review, const char *some, const char *others)
{
    GPtrArray *routines = g_ptr_array_new();
    g_autofree char *all = g_strjoin(" ", some, others, NULL);
    g_auto(GStrv) words = g_strsplit(g_strstrip(all), " ", -1);
    for (char **word = words; *word; word++)
        if (sources_search(review->sources, SOURCES_ALL, *word).line)
            g_ptr_array_extend_and_steal(
                routines, sources_routines_with(review->sources, review->loop->routine->unit,
                                                g_intern_string(*word)));
    return routines;
}

static void check_reads(const Review *review, const Status *status)
{
    g_autoptr(GPtrArray) routines = routines_with_any(review, status->readers, status->reporters);
    if (!routines->len)
        return;
    g_auto(Callers) callers = callers_of_loop(review);
    Scan scan = {.review = review, .status = status, .callers = &callers};
    for (guint index = 0; index < routines->len; index++) {
        const Routine *routine = g_ptr_array_index(routines, index);
        scan.setter = word_in(routine->name, "main") ? SETTER_KNOWN : SETTER_CALLER;
        scan_statement(&scan, routine->body);
    }
    if (scan.exposed.line)
        review_refuse(review,
                      "each thread has its own %s, and %s may read what an iteration left: %s",
                      status->name, review_place(review, scan.exposed), status->remedy);
}

static bool may_set_errno(const Trace *trace)
{
    for (guint index = 0; index < trace->calls->len; index++) {
        const ForeignCall *call = traced_call(trace, index);
        if ((!call->is_method || call->is_opaque) && !word_in(call->name, SETS_NO_ERRNO))
            return true;
    }
    for (guint index = 0; index < trace->variables->len; index++)
        if (word_in(((TracedVariable *)g_ptr_array_index(trace->variables, index))->spelling,
                    "errno"))
            return true;
    return false;
}

static void check_sign_of_gamma(const Review *review)
{
    const ForeignCall *call = review_call(review, "lgamma lgammaf lgammal gamma gammaf gammal");
    g_autoptr(GPtrArray) readers = call && !dialect_is_fortran(review->loop->routine->unit->dialect)
                                       ? routines_with_any(review, "signgam", "")
                                       : NULL;
    if (readers && readers->len)
        review_refuse(review,
                      "`%s` at %s leaves its sign in `signgam`, which all threads share: call "
                      "`lgamma_r`",
                      call->name, review_place(review, call->statement->position));
}

void check_status(const Review *review)
{
    if (may_set_errno(review->trace))
        check_reads(review, &ERRNO);
    if (review->trace->may_use_reals || review->trace->calls->len)
        check_reads(review, &FLAGS);
    check_sign_of_gamma(review);
}
