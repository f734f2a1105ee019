/* Checks that a loop of the profile is the one that the text has at its line. A profile knows loops
 * by their lines alone, and a verdict that lands on a neighbour would give a race. */
#include "planner/edits/loop_match.h"

#include "planner/source/sources.h"
#include "planner/source/update.h"

/* Compilers unroll a loop of so few trips until none is left. */
enum { UNROLLED_TRIPS = 16 };

static bool is_outermost_on_line(const AdviceRequest *request, const GPtrArray *loops)
{
    guint seen = 1;
    for (size_t index = 0; index < request->nested_count; index++)
        seen += request->nested[index].line == request->line;
    for (guint index = 1; index < loops->len; index++)
        if (!statement_is_inside(g_ptr_array_index(loops, index),
                                 g_ptr_array_index(loops, index - 1)))
            return false;
    return seen >= loops->len;
}

/* The head of a loop that opens with another has little code of its own to give it a line. */
static bool opens_a_loop(const Statement *loop)
{
    const Statement *inner = loop;
    while (inner->parent && inner->parent->kind == STATEMENT_BLOCK && inner->parent->body == inner)
        inner = inner->parent;
    return inner->parent && inner->parent->kind == STATEMENT_LOOP;
}

static int count_lasting_loops_around(const Statement *loop)
{
    int count = 0;
    for (const Statement *outer = loop->parent; outer; outer = outer->parent)
        count += outer->kind == STATEMENT_LOOP &&
                 (outer->loop == LOOP_FOR || outer->loop == LOOP_RANGE) &&
                 !(counter_constant_trips(outer) <= UNROLLED_TRIPS);
    return count;
}

static bool has_loop_at(const Statement *outer, int line)
{
    const GPtrArray *loops = outer->routine->unit->loops;
    for (guint index = 0; index < loops->len; index++) {
        const Statement *loop = g_ptr_array_index(loops, index);
        if (loop->position.line == line && statement_is_inside(loop, outer))
            return true;
    }
    return false;
}

static const char *nesting_doubt(const int *enclosing_lines, const Statement *loop)
{
    int depth = 0;
    for (; enclosing_lines[depth]; depth++)
        if (enclosing_lines[depth] > loop->position.line &&
            has_loop_at(loop, enclosing_lines[depth]))
            return "the compiler exchanged this loop with one inside it, so the verdict may not "
                   "hold "
                   "for it as written: exchange them in the source too, and record again";
    if (depth < count_lasting_loops_around(loop) && opens_a_loop(loop))
        return "the profile shows fewer loops here than the text has, so the verdict may be about "
               "the "
               "loop around this one: record a build with -O1 to tell them apart";
    return NULL;
}

const char *loop_match_doubt(const AdviceRequest *request, const GPtrArray *loops)
{
    if (!loops->len && dialect_is_fortran(dialect_of_path(request->file)))
        return "this is an array statement: write it as a `do` loop, or put it between "
               "`!$omp parallel workshare` and `!$omp end parallel workshare`, and assign to an "
               "allocatable as a section, such as `a(:)`, or one thread will do it all";
    if (!loops->len)
        return "no loop statement could be read at this line: write the loop out as a `for`";
    if (!is_outermost_on_line(request, loops))
        return "several loops begin on this line: give each a line of its own, and record again";
    return request->enclosing_lines
               ? nesting_doubt(request->enclosing_lines, g_ptr_array_index(loops, 0))
               : NULL;
}
