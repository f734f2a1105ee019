/* Finds a machine loop's statement.
 *
 * A loop's test is compiled to a branch that leaves it, and that branch keeps the statement's line
 * wherever the compiler moves it. Other exits (break, return, errors) lie on later lines. The
 * branch may sit in inlined code, as with iterators, so its position is taken in the function that
 * holds the loop's body too.
 *
 * Two kinds of loop have no such branch: those like `for (;;)`, and vector loops, whose branch
 * takes the position of the instruction before it. Their statement is one that encloses the body,
 * as the source text and the guards and remainder around the loop show. */
#include "fuse/loop_source.h"

#include "fuse/loop_witness.h"
#include "fuse/runtime_library.h"

/* Compilers leave some of a loop's instructions, such as spills, with another function's lines. */
static const double HOLDING_SHARE = 0.85, MOVE_WEIGHT = 0.2;

typedef struct {
    SourceCache *sources;
    const Cfg *cfg;
    int loop;
    GArray *inside, *before, *after; /* of Witness */
    const LoopSource *outer;         /* the loops around it, outermost first */
    int outer_count;
} Inquiry;

typedef struct {
    const Witness *witness;
    Position function; /* the one that holds the loop */
    int line, column;
    bool starts_loop; /* the source has a loop statement there */
    bool is_one_path; /* through the statement of the machine loop around it */
} Candidate;

static const Witness *witness_at(const GArray *witnesses, guint index)
{
    return &g_array_index(witnesses, Witness, index);
}

static const SourceOutline *outline_of(const Inquiry *inquiry, Position function)
{
    return source_cache_get(inquiry->sources, inquiry->cfg->binary, position_frame(function)->file);
}

/* A loop of the standard library, as in std::transform, belongs to the line that called it. */
static Position outside_library(Position position)
{
    for (int count = position.count; count > 0; count--) {
        if (!runtime_is_library_source(position.frames[count - 1].file))
            return (Position){position.frames, count};
    }
    return position;
}

static bool holds_loop(const Inquiry *inquiry, const Candidate *candidate)
{
    double held = 0, whole = 0;
    for (guint i = 0; i < inquiry->inside->len; i++) {
        const Witness *witness = witness_at(inquiry->inside, i);
        double weight = witness->role == ROLE_MOVE ? MOVE_WEIGHT : 1;
        held += position_lies_in(witness->position, candidate->function) ? weight : 0;
        whole += weight;
    }
    return held >= (candidate->starts_loop ? 0.5 : HOLDING_SHARE) * whole;
}

static Candidate candidate_in(const Inquiry *inquiry, const Witness *witness, Position function)
{
    const SourceOutline *outline = outline_of(inquiry, function);
    int line = source_statement_start(outline, position_frame(function)->line);
    return (Candidate){witness,
                       function,
                       line,
                       position_frame(function)->column,
                       source_starts_loop(outline, line),
                       false};
}

static Candidate candidate_of(const Inquiry *inquiry, const Witness *witness)
{
    for (Position function = witness->position;; function.count--) {
        function = outside_library(function);
        Candidate candidate = candidate_in(inquiry, witness, function);
        if (function.count == 1 || holds_loop(inquiry, &candidate))
            return candidate;
    }
}

static bool is_better(const Candidate *candidate, const Candidate *best)
{
    if (best->line == 0 || candidate->line == 0)
        return candidate->line != 0;
    if (candidate->witness->role == ROLE_EXIT && candidate->starts_loop != best->starts_loop)
        return candidate->starts_loop;
    if (candidate->function.count != best->function.count)
        return candidate->function.count < best->function.count;
    return candidate->line < best->line;
}

static Candidate best_candidate(const Inquiry *inquiry)
{
    /* Each candidate costs a pass over the loop, and an interpreter's has thousands of exits. */
    enum { CANDIDATE_LIMIT = 64 };
    Candidate best = {0};
    for (int role = ROLE_EXIT; role >= ROLE_MOVE && best.line == 0; role--) {
        for (guint i = 0, tried = 0; i < inquiry->inside->len && tried < CANDIDATE_LIMIT; i++) {
            if (witness_at(inquiry->inside, i)->role != (Role)role)
                continue;
            Candidate candidate = candidate_of(inquiry, witness_at(inquiry->inside, i));
            if (is_better(&candidate, &best))
                best = candidate;
            tried++;
        }
    }
    return best;
}

/* Whether the candidate tells only where the loop's body is: it is no branch of the loop, or has
 * merely kept the position of a store or a computation. */
static bool is_body_position(const Inquiry *inquiry, const Candidate *candidate)
{
    const Witness *chosen = candidate->witness;
    for (guint i = 0; i < inquiry->inside->len && chosen->role > ROLE_WORK; i++) {
        const Witness *other = witness_at(inquiry->inside, i);
        if ((other->stores || other->role == ROLE_WORK || i == 0) && !other->is_branch &&
            witness_line(other, chosen->position) == position_frame(chosen->position)->line &&
            position_frame(other->position)->column == position_frame(chosen->position)->column)
            return true;
    }
    return chosen->role <= ROLE_WORK;
}

static bool is_at(const LoopSource *source, Position function, int line)
{
    return source->line == line && source->frame_count == function.count &&
           position_lies_in((Position){source->frames, source->frame_count}, function);
}

static bool is_outer_loop(const Inquiry *inquiry, Position function, int line)
{
    for (int i = 0; i < inquiry->outer_count; i++) {
        if (is_at(&inquiry->outer[i], function, line))
            return true;
    }
    return false;
}

/* The last line before `limit` that has a branch among the witnesses, or 0. */
static int branch_line_before(const GArray *witnesses, Position function, int limit)
{
    int found = 0;
    for (guint i = 0; i < witnesses->len; i++) {
        int line = witness_line(witness_at(witnesses, i), function);
        if (witness_at(witnesses, i)->is_branch && line < limit)
            found = MAX(found, line);
    }
    return found;
}

static bool is_tested_nearby(const Inquiry *inquiry, Position function, int line)
{
    return branch_line_before(inquiry->before, function, line + 1) == line ||
           branch_line_before(inquiry->after, function, line + 1) == line;
}

/* The statement around a line that this machine loop came from, or 0. Those in between were
 * unrolled. With `must_exist`, the line cannot loop by itself, so one of them is the answer. */
static int enclosing_statement(const Inquiry *inquiry, Position function, int line, bool must_exist)
{
    const SourceOutline *outline = outline_of(inquiry, function);
    int first_line = position_frame(function)->function_line, outermost = 0;
    if (!outline) {
        /* Only a loop's remainder goes back to a test on an earlier line. */
        line = branch_line_before(inquiry->after, function, line);
        return line > first_line && !is_outer_loop(inquiry, function, line) ? line : 0;
    }
    while ((line = source_enclosing_loop(outline, line)) >= MAX(first_line, 1) &&
           !is_outer_loop(inquiry, function, line)) {
        if (source_line_kind(outline, line) == LINE_UNTESTED_LOOP ||
            is_tested_nearby(inquiry, function, line))
            return line;
        outermost = line;
    }
    return must_exist ? outermost : 0;
}

/* The body may be an inlined call, so the statement may be in any of its callers. */
static Candidate move_from_body(const Inquiry *inquiry, Candidate body)
{
    bool must_exist = true;
    for (Position function = body.witness->position; function.count > 0; function.count--) {
        Candidate found = candidate_in(inquiry, body.witness, function);
        bool is_library = outside_library(function).count != function.count;
        must_exist &= !is_library && source_line_kind(outline_of(inquiry, function), found.line) !=
                                         LINE_IMPLICIT_LOOP;
        if (function.count > body.function.count)
            continue;
        if (found.starts_loop && is_outer_loop(inquiry, function, found.line))
            break;
        if (!found.starts_loop) {
            found.line = enclosing_statement(inquiry, function, found.line, must_exist);
            found.column = 0;
        }
        if (found.line > 0)
            return is_library ? candidate_in(inquiry, body.witness, outside_library(function))
                              : found;
    }
    return body;
}

/* Where a path through an `if` cannot end the loop, as before a `continue`, jump threading leads it
 * straight back to the `if`. A macro's loop has that line too, but no other. */
static bool repeats_one_path(const Inquiry *inquiry, const Candidate *branch)
{
    const SourceOutline *outline = outline_of(inquiry, branch->function);
    int statement = source_enclosing_loop(outline, branch->line);
    if (inquiry->outer_count == 0 || branch->function.count != branch->witness->position.count ||
        !is_at(&inquiry->outer[inquiry->outer_count - 1], branch->function, statement) ||
        !source_only_chooses(outline, branch->line))
        return false;
    for (guint i = 0; i < inquiry->inside->len; i++) {
        const Witness *witness = witness_at(inquiry->inside, i);
        int line = source_statement_start(outline, witness_line(witness, branch->function));
        if (witness->role >= ROLE_WORK && line != branch->line &&
            source_enclosing_loop(outline, line) == statement)
            return true;
    }
    return false;
}

/* From a break, a return or an inner loop's guard. */
static Candidate move_from_branch(const Inquiry *inquiry, Candidate branch)
{
    const SourceOutline *outline = outline_of(inquiry, branch.function);
    bool is_plain =
        outline &&
        outside_library(branch.witness->position).count == branch.witness->position.count &&
        source_line_kind(outline, branch.line) == LINE_OTHER;
    int line = source_enclosing_loop(outline, branch.line);
    if (line < MAX(position_frame(branch.function)->function_line, 1))
        return is_plain ? move_from_body(inquiry, branch) : branch;
    if (is_plain && repeats_one_path(inquiry, &branch))
        return (Candidate){branch.witness, branch.function, line, .is_one_path = true};
    if (!is_outer_loop(inquiry, branch.function, line))
        line = enclosing_statement(inquiry, branch.function, branch.line,
                                   is_plain &&
                                       branch.function.count == branch.witness->position.count);
    else if (!is_plain || !loop_ends_with_parent(inquiry->cfg, inquiry->loop))
        line = 0;
    if (line == 0 || (branch.starts_loop && source_line_kind(outline, line) != LINE_UNTESTED_LOOP))
        return branch;
    return (Candidate){.witness = branch.witness, .function = branch.function, .line = line};
}

static Candidate find_statement(const Inquiry *inquiry)
{
    Candidate best = best_candidate(inquiry);
    if (best.line == 0 || (best.starts_loop && best.witness->role == ROLE_EXIT))
        return best;
    return !best.starts_loop && is_body_position(inquiry, &best) ? move_from_body(inquiry, best)
                                                                 : move_from_branch(inquiry, best);
}

/* Asks about another machine loop of the same function, within the same outer ones. */
static Inquiry inquiry_about(Inquiry inquiry, int loop)
{
    inquiry.loop = loop;
    inquiry.inside = witnesses_inside(inquiry.cfg, loop);
    inquiry.before = witnesses_before(inquiry.cfg, loop);
    inquiry.after = witnesses_after(inquiry.cfg, loop);
    return inquiry;
}

static void inquiry_clear(Inquiry *inquiry)
{
    g_array_unref(inquiry->inside);
    g_array_unref(inquiry->before);
    g_array_unref(inquiry->after);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inquiry, inquiry_clear)

static Candidate yield_to_inner_loop(const Inquiry *inquiry, Candidate statement);

/* An array statement, a macro or a library call may be a loop of its own. */
static bool may_loop_by_itself(const Inquiry *inquiry, const Candidate *candidate)
{
    Position position = candidate->witness->position;
    return !candidate->starts_loop &&
           (outside_library(position).count != position.count ||
            source_line_kind(outline_of(inquiry, position), position_frame(position)->line) ==
                LINE_IMPLICIT_LOOP);
}

/* The line of a loop just inside `loop` whose statement is this one or holds it; or 0. */
static int inner_claim(const Inquiry *inquiry, int loop, const Candidate *statement)
{
    const LoopForest *forest = inquiry->cfg->forest;
    int line = 0;
    for (int child = loop + 1; child < forest->loop_count && line == 0; child++) {
        if (forest->loops[child].parent != loop || forest->loops[child].depth > LOOP_DEPTH_LIMIT)
            continue;
        if (loop_ends_with_parent(inquiry->cfg, child)) {
            line = inner_claim(inquiry, child, statement);
            continue;
        }
        g_auto(Inquiry) inner = inquiry_about(*inquiry, child);
        Candidate found = yield_to_inner_loop(&inner, find_statement(&inner));
        if (found.line > 0 && found.line <= statement->line &&
            !may_loop_by_itself(inquiry, &found) &&
            found.function.count == statement->function.count &&
            position_lies_in(found.function, statement->function) &&
            source_statement_end(outline_of(inquiry, found.function), found.line) >=
                statement->line)
            line = found.line;
    }
    return line;
}

/* Whether this machine loop could have come from the statement on a line. */
static bool is_unclaimed(const Inquiry *inquiry, Position function, int line)
{
    if (line < MAX(position_frame(function)->function_line, 1))
        return false;
    return !is_outer_loop(inquiry, function, line) ||
           (is_at(&inquiry->outer[inquiry->outer_count - 1], function, line) &&
            loop_ends_with_parent(inquiry->cfg, inquiry->loop));
}

/* In `for (i < n) for (j = i + 1; j < n)` the inner loop's guard can serve as the outer one's test.
 * Both machine loops then claim the inner statement, and it is the inner one's. */
static Candidate yield_to_inner_loop(const Inquiry *inquiry, Candidate statement)
{
    if (statement.line == 0)
        return statement;
    const SourceOutline *outline = outline_of(inquiry, statement.function);
    if (!source_starts_loop(outline, statement.line) ||
        !is_unclaimed(inquiry, statement.function, source_enclosing_loop(outline, statement.line)))
        return statement;
    int line = source_enclosing_loop(outline, inner_claim(inquiry, inquiry->loop, &statement));
    if (!is_unclaimed(inquiry, statement.function, line))
        return statement;
    return (Candidate){.witness = statement.witness, .function = statement.function, .line = line};
}

static int count_nesting(const Inquiry *inquiry, const Candidate *statement)
{
    const LoopSource *parent = inquiry->outer + MAX(inquiry->outer_count - 1, 0);
    if (inquiry->outer_count == 0 || !is_at(parent, statement->function, statement->line))
        return 0;
    bool has_same_test = statement->starts_loop && statement->column == parent->column;
    return parent->nesting + !(has_same_test || statement->is_one_path ||
                               loop_ends_with_parent(inquiry->cfg, inquiry->loop));
}

/* A macro may mislead the outline, and so may a spill, which can have the line of the function's
 * end. */
static int last_line(const Inquiry *inquiry, const Candidate *statement)
{
    const SourceOutline *outline = outline_of(inquiry, statement->function);
    int last = source_statement_end(outline, statement->line);
    for (guint i = 0; i < inquiry->inside->len; i++) {
        const Witness *witness = witness_at(inquiry->inside, i);
        if (!outline || witness->role >= ROLE_WORK)
            last = MAX(last, witness_line(witness, statement->function));
    }
    return last;
}

LoopSource loop_source_within(SourceCache *sources, const Cfg *cfg, int loop,
                              const LoopSource *outer, int outer_count)
{
    uint64_t address = cfg->blocks[cfg->forest->loops[loop].header].instructions[0].address;
    size_t frame_count;
    debug_frames(cfg->binary, cfg->symbol->address, &frame_count);
    if (frame_count == 0)
        return (LoopSource){.address = address};

    g_auto(Inquiry) inquiry = inquiry_about(
        (Inquiry){.sources = sources, .cfg = cfg, .outer = outer, .outer_count = outer_count},
        loop);
    Candidate statement = yield_to_inner_loop(&inquiry, find_statement(&inquiry));
    if (statement.line == 0)
        return (LoopSource){.address = address};

    return (LoopSource){.frames = statement.function.frames,
                        .frame_count = statement.function.count,
                        .file = position_frame(statement.function)->file,
                        .line = statement.line,
                        .end_line = last_line(&inquiry, &statement),
                        .column = statement.column,
                        .nesting = count_nesting(&inquiry, &statement),
                        .address = address};
}

LoopSource loop_source_find(SourceCache *sources, const Cfg *cfg, int loop)
{
    int nest[LOOP_DEPTH_LIMIT], depth = 0;
    for (; loop != NO_LOOP && depth < LOOP_DEPTH_LIMIT; loop = cfg->forest->loops[loop].parent)
        nest[depth++] = loop;
    LoopSource found[LOOP_DEPTH_LIMIT] = {0};
    for (int i = 0; i < depth; i++)
        found[i] = loop_source_within(sources, cfg, nest[depth - 1 - i], found, i);
    return found[MAX(depth - 1, 0)];
}
