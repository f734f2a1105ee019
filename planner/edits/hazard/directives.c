/* OpenMP that the source already holds. Building with -fopenmp wakes what was dormant, and a new
 * parallel region captures the directives of the routines that it calls. */
#include "planner/edits/hazard/checks.h"
#include "planner/edits/hazard/mention.h"

#include <string.h>

/* These act outside any parallel region. */
static const char STANDALONE[] = "parallel paralleldo simd target teams threadprivate";
/* These do no harm inside one. */
static const char NEUTRAL[] = "atomic critical flush declare end simd parallel threadprivate";

/* Text that only an OpenMP build compiles. Its author meant it for that build, so it stands in the
 * way only where it changes a macro or a variable, and does not ask the runtime about itself. */
#define OPENMP_CONDITION "^[ \\t]*#[ \\t]*(?:el)?if.*\\b_OPENMP\\b"
#define WITHIN_BLOCK "(?:.*\\n(?![ \\t]*#[ \\t]*endif))+?"
#define OWN_BLOCK OPENMP_CONDITION "(?!" WITHIN_BLOCK ".*\\bomp[_. ])"
static const char CHANGING_BLOCK[] =
    OWN_BLOCK WITHIN_BLOCK "[ \\t]*(?:#[ \\t]*define|[\\w \\t]+[-+*/]?=[^=])";
static const char CONDITIONAL_LINE[] = "^(?:[ \\t]*!|[c*])\\$[ \\t]+(?!.*\\bomp_)\\w";

static const char *keyword_of(const char *directive)
{
    g_autofree char *rest = g_strchug(g_strdup(directive + sizeof "omp"));
    rest[strcspn(rest, " (")] = '\0';
    return g_intern_string(rest);
}

static void refuse_dormant(const Review *review, TextPosition position)
{
    review_refuse(review,
                  "-fopenmp would also wake the OpenMP at %s, which this run did not show at work: "
                  "remove it, or build with -fopenmp, check the answer and record again",
                  review_place(review, position));
}

void check_directives(const Review *review)
{
    g_autoptr(GArray) directives = mentions_of_directives(review->sources);
    bool is_awake = review->request->has_openmp;
    for (guint index = 0; index < directives->len; index++) {
        const Mention *directive = &g_array_index(directives, Mention, index);
        const char *keyword = keyword_of(directive->text);
        if (!is_awake && word_in(keyword, STANDALONE)) {
            refuse_dormant(review, directive->position);
            return;
        }
        if (!word_in(keyword, NEUTRAL) &&
            trace_reaches(review->trace, review->loop, directive->position)) {
            review_refuse(review,
                          "the `omp %s` at %s would bind to this loop's threads: remove it first",
                          keyword, review_place(review, directive->position));
            return;
        }
    }
    if (is_awake)
        return;
    TextPosition conditional = sources_search(review->sources, SOURCES_ALL, CHANGING_BLOCK);
    if (!conditional.line)
        conditional = sources_search(review->sources, SOURCES_FORTRAN, CONDITIONAL_LINE);
    TextPosition any = sources_search(review->sources, SOURCES_ALL, OWN_BLOCK "\\W*\\n[ \\t]*\\w");
    if (conditional.line)
        refuse_dormant(review, conditional);
    else if (any.line)
        review_note(review, "-fopenmp also compiles the text under `_OPENMP`, as at %s",
                    review_place(review, any));
}
