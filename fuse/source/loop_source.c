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
#include "fuse/source/loop_source.h"

#include "fuse/source/loop_positions.h"
#include "fuse/source/runtime_library.h"

/* Compilers leave some of a loop's instructions, such as spills, with another function's lines. */
static const double HOLDING_SHARE = 0.85, MOVE_WEIGHT = 0.2;

typedef struct {
    SourceCache *sources;
    const Cfg *cfg;
    int loop;
    GArray *inside, *before, *after; /* of PlacedInstruction */
    const LoopSource *outer;         /* the loops around it, outermost first */
    int outer_count;
} Lookup;

typedef struct {
    const PlacedInstruction *placed;
    Position function; /* the one that holds the loop */
    int line, column;
    bool starts_loop; /* the source has a loop statement there */
    bool is_one_path; /* through the statement of the machine loop around it */
} Candidate;

static const PlacedInstruction *placed_at(const GArray *placed_instructions, guint index)
{
    return &g_array_index(placed_instructions, PlacedInstruction, index);
}

static const LoopLines *lines_of(const Lookup *lookup, Position function)
{
    return source_cache_get(lookup->sources, lookup->cfg->binary, position_frame(function)->file);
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

static bool holds_loop(const Lookup *lookup, const Candidate *candidate)
{
    double held = 0, whole = 0;
    for (guint i = 0; i < lookup->inside->len; i++) {
        const PlacedInstruction *placed = placed_at(lookup->inside, i);
        double weight = placed->role == ROLE_MOVE ? MOVE_WEIGHT : 1;
        held += position_lies_in(placed->position, candidate->function) ? weight : 0;
        whole += weight;
    }
    return held >= (candidate->starts_loop ? 0.5 : HOLDING_SHARE) * whole;
}

static Candidate candidate_in(const Lookup *lookup, const PlacedInstruction *placed,
                              Position function)
{
    const LoopLines *loop_lines = lines_of(lookup, function);
    int line = source_statement_start(loop_lines, position_frame(function)->line);
    return (Candidate){placed,
                       function,
                       line,
                       position_frame(function)->column,
                       source_starts_loop(loop_lines, line),
                       false};
}

static Candidate candidate_of(const Lookup *lookup, const PlacedInstruction *placed)
{
    for (Position function = placed->position;; function.count--) {
        function = outside_library(function);
        Candidate candidate = candidate_in(lookup, placed, function);
        if (function.count == 1 || holds_loop(lookup, &candidate))
            return candidate;
    }
}

static bool is_better(const Candidate *candidate, const Candidate *best)
{
    if (best->line == 0 || candidate->line == 0)
        return candidate->line != 0;
    if (candidate->placed->role == ROLE_EXIT && candidate->starts_loop != best->starts_loop)
        return candidate->starts_loop;
    if (candidate->function.count != best->function.count)
        return candidate->function.count < best->function.count;
    return candidate->line < best->line;
}

static Candidate best_candidate(const Lookup *lookup)
{
    /* Each candidate costs a pass over the loop, and an interpreter's has thousands of exits. */
    enum { CANDIDATE_LIMIT = 64 };
    Candidate best = {0};
    for (int role = ROLE_EXIT; role >= ROLE_MOVE && best.line == 0; role--) {
        for (guint i = 0, tried = 0; i < lookup->inside->len && tried < CANDIDATE_LIMIT; i++) {
            if (placed_at(lookup->inside, i)->role != (Role)role)
                continue;
            Candidate candidate = candidate_of(lookup, placed_at(lookup->inside, i));
            if (is_better(&candidate, &best))
                best = candidate;
            tried++;
        }
    }
    return best;
}

/* Whether the candidate tells only where the loop's body is: it is no branch of the loop, or has
 * merely kept the position of a store or a computation. */
static bool is_body_position(const Lookup *lookup, const Candidate *candidate)
{
    const PlacedInstruction *chosen = candidate->placed;
    for (guint i = 0; i < lookup->inside->len && chosen->role > ROLE_WORK; i++) {
        const PlacedInstruction *other = placed_at(lookup->inside, i);
        if ((other->stores || other->role == ROLE_WORK || i == 0) && !other->is_branch &&
            placed_line(other, chosen->position) == position_frame(chosen->position)->line &&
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

static bool is_outer_loop(const Lookup *lookup, Position function, int line)
{
    for (int i = 0; i < lookup->outer_count; i++) {
        if (is_at(&lookup->outer[i], function, line))
            return true;
    }
    return false;
}

/* The last line before `limit` that has a branch among the instructions, or 0. */
static int branch_line_before(const GArray *placed_instructions, Position function, int limit)
{
    int found = 0;
    for (guint i = 0; i < placed_instructions->len; i++) {
        int line = placed_line(placed_at(placed_instructions, i), function);
        if (placed_at(placed_instructions, i)->is_branch && line < limit)
            found = MAX(found, line);
    }
    return found;
}

static bool is_tested_nearby(const Lookup *lookup, Position function, int line)
{
    return branch_line_before(lookup->before, function, line + 1) == line ||
           branch_line_before(lookup->after, function, line + 1) == line;
}

/* The statement around a line that this machine loop came from, or 0. Those in between were
 * unrolled. With `must_exist`, the line cannot loop by itself, so one of them is the answer. */
static int enclosing_statement(const Lookup *lookup, Position function, int line, bool must_exist)
{
    const LoopLines *loop_lines = lines_of(lookup, function);
    int first_line = position_frame(function)->function_line, outermost = 0;
    if (!loop_lines) {
        /* Only a loop's remainder goes back to a test on an earlier line. */
        line = branch_line_before(lookup->after, function, line);
        return line > first_line && !is_outer_loop(lookup, function, line) ? line : 0;
    }
    while ((line = source_enclosing_loop(loop_lines, line)) >= MAX(first_line, 1) &&
           !is_outer_loop(lookup, function, line)) {
        if (source_line_kind(loop_lines, line) == LINE_UNTESTED_LOOP ||
            is_tested_nearby(lookup, function, line))
            return line;
        outermost = line;
    }
    return must_exist ? outermost : 0;
}

/* The body may be an inlined call, so the statement may be in any of its callers. */
static Candidate move_from_body(const Lookup *lookup, Candidate body)
{
    bool must_exist = true;
    for (Position function = body.placed->position; function.count > 0; function.count--) {
        Candidate found = candidate_in(lookup, body.placed, function);
        bool is_library = outside_library(function).count != function.count;
        must_exist &= !is_library && source_line_kind(lines_of(lookup, function), found.line) !=
                                         LINE_IMPLICIT_LOOP;
        if (function.count > body.function.count)
            continue;
        if (found.starts_loop && is_outer_loop(lookup, function, found.line))
            break;
        if (!found.starts_loop) {
            found.line = enclosing_statement(lookup, function, found.line, must_exist);
            found.column = 0;
        }
        if (found.line > 0)
            return is_library ? candidate_in(lookup, body.placed, outside_library(function))
                              : found;
    }
    return body;
}

/* Where a path through an `if` cannot end the loop, as before a `continue`, jump threading leads it
 * straight back to the `if`. A macro's loop has that line too, but no other. */
static bool repeats_one_path(const Lookup *lookup, const Candidate *branch)
{
    const LoopLines *loop_lines = lines_of(lookup, branch->function);
    int statement = source_enclosing_loop(loop_lines, branch->line);
    if (lookup->outer_count == 0 || branch->function.count != branch->placed->position.count ||
        !is_at(&lookup->outer[lookup->outer_count - 1], branch->function, statement) ||
        !source_only_chooses(loop_lines, branch->line))
        return false;
    for (guint i = 0; i < lookup->inside->len; i++) {
        const PlacedInstruction *placed = placed_at(lookup->inside, i);
        int line = source_statement_start(loop_lines, placed_line(placed, branch->function));
        if (placed->role >= ROLE_WORK && line != branch->line &&
            source_enclosing_loop(loop_lines, line) == statement)
            return true;
    }
    return false;
}

/* From a break, a return or an inner loop's guard. */
static Candidate move_from_branch(const Lookup *lookup, Candidate branch)
{
    const LoopLines *loop_lines = lines_of(lookup, branch.function);
    bool is_plain =
        loop_lines &&
        outside_library(branch.placed->position).count == branch.placed->position.count &&
        source_line_kind(loop_lines, branch.line) == LINE_OTHER;
    int line = source_enclosing_loop(loop_lines, branch.line);
    if (line < MAX(position_frame(branch.function)->function_line, 1))
        return is_plain ? move_from_body(lookup, branch) : branch;
    if (is_plain && repeats_one_path(lookup, &branch))
        return (Candidate){branch.placed, branch.function, line, .is_one_path = true};
    if (!is_outer_loop(lookup, branch.function, line))
        line =
            enclosing_statement(lookup, branch.function, branch.line,
                                is_plain && branch.function.count == branch.placed->position.count);
    else if (!is_plain || !loop_ends_with_parent(lookup->cfg, lookup->loop))
        line = 0;
    if (line == 0 ||
        (branch.starts_loop && source_line_kind(loop_lines, line) != LINE_UNTESTED_LOOP))
        return branch;
    return (Candidate){.placed = branch.placed, .function = branch.function, .line = line};
}

static Candidate find_statement(const Lookup *lookup)
{
    Candidate best = best_candidate(lookup);
    if (best.line == 0 || (best.starts_loop && best.placed->role == ROLE_EXIT))
        return best;
    return !best.starts_loop && is_body_position(lookup, &best) ? move_from_body(lookup, best)
                                                                : move_from_branch(lookup, best);
}

/* Asks about another machine loop of the same function, within the same outer ones. */
static Lookup lookup_about(Lookup lookup, int loop)
{
    lookup.loop = loop;
    lookup.inside = placed_instructions_inside(lookup.cfg, loop);
    lookup.before = placed_instructions_before(lookup.cfg, loop);
    lookup.after = placed_instructions_after(lookup.cfg, loop);
    return lookup;
}

static void lookup_clear(Lookup *lookup)
{
    g_array_unref(lookup->inside);
    g_array_unref(lookup->before);
    g_array_unref(lookup->after);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lookup, lookup_clear)

static Candidate yield_to_inner_loop(const Lookup *lookup, Candidate statement);

/* An array statement, a macro or a library call may be a loop of its own. */
static bool may_loop_by_itself(const Lookup *lookup, const Candidate *candidate)
{
    Position position = candidate->placed->position;
    return !candidate->starts_loop &&
           (outside_library(position).count != position.count ||
            source_line_kind(lines_of(lookup, position), position_frame(position)->line) ==
                LINE_IMPLICIT_LOOP);
}

/* The line of a loop just inside `loop` whose statement is this one or holds it; or 0. */
static int inner_claim(const Lookup *lookup, int loop, const Candidate *statement)
{
    const LoopForest *forest = lookup->cfg->forest;
    int line = 0;
    for (int child = loop + 1; child < forest->loop_count && line == 0; child++) {
        if (forest->loops[child].parent != loop || forest->loops[child].depth > LOOP_DEPTH_LIMIT)
            continue;
        if (loop_ends_with_parent(lookup->cfg, child)) {
            line = inner_claim(lookup, child, statement);
            continue;
        }
        g_auto(Lookup) inner = lookup_about(*lookup, child);
        Candidate found = yield_to_inner_loop(&inner, find_statement(&inner));
        if (found.line > 0 && found.line <= statement->line &&
            !may_loop_by_itself(lookup, &found) &&
            found.function.count == statement->function.count &&
            position_lies_in(found.function, statement->function) &&
            source_statement_end(lines_of(lookup, found.function), found.line) >= statement->line)
            line = found.line;
    }
    return line;
}

/* Whether this machine loop could have come from the statement on a line. */
static bool is_unclaimed(const Lookup *lookup, Position function, int line)
{
    if (line < MAX(position_frame(function)->function_line, 1))
        return false;
    return !is_outer_loop(lookup, function, line) ||
           (is_at(&lookup->outer[lookup->outer_count - 1], function, line) &&
            loop_ends_with_parent(lookup->cfg, lookup->loop));
}

/* In `for (i < n) for (j = i + 1; j < n)` the inner loop's guard can serve as the outer one's test.
 * Both machine loops then claim the inner statement, and it is the inner one's. */
static Candidate yield_to_inner_loop(const Lookup *lookup, Candidate statement)
{
    if (statement.line == 0)
        return statement;
    const LoopLines *loop_lines = lines_of(lookup, statement.function);
    if (!source_starts_loop(loop_lines, statement.line) ||
        !is_unclaimed(lookup, statement.function,
                      source_enclosing_loop(loop_lines, statement.line)))
        return statement;
    int line = source_enclosing_loop(loop_lines, inner_claim(lookup, lookup->loop, &statement));
    if (!is_unclaimed(lookup, statement.function, line))
        return statement;
    return (Candidate){.placed = statement.placed, .function = statement.function, .line = line};
}

static int count_nesting(const Lookup *lookup, const Candidate *statement)
{
    const LoopSource *parent = lookup->outer + MAX(lookup->outer_count - 1, 0);
    if (lookup->outer_count == 0 || !is_at(parent, statement->function, statement->line))
        return 0;
    bool has_same_test = statement->starts_loop && statement->column == parent->column;
    return parent->nesting + !(has_same_test || statement->is_one_path ||
                               loop_ends_with_parent(lookup->cfg, lookup->loop));
}

/* A macro may mislead the scan, and so may a spill, which can have the line of the function's
 * end. */
static int last_line(const Lookup *lookup, const Candidate *statement)
{
    const LoopLines *loop_lines = lines_of(lookup, statement->function);
    int last = source_statement_end(loop_lines, statement->line);
    for (guint i = 0; i < lookup->inside->len; i++) {
        const PlacedInstruction *placed = placed_at(lookup->inside, i);
        if (!loop_lines || placed->role >= ROLE_WORK)
            last = MAX(last, placed_line(placed, statement->function));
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

    g_auto(Lookup) lookup = lookup_about(
        (Lookup){.sources = sources, .cfg = cfg, .outer = outer, .outer_count = outer_count}, loop);
    Candidate statement = yield_to_inner_loop(&lookup, find_statement(&lookup));
    if (statement.line == 0)
        return (LoopSource){.address = address};

    return (LoopSource){.frames = statement.function.frames,
                        .frame_count = statement.function.count,
                        .file = position_frame(statement.function)->file,
                        .line = statement.line,
                        .end_line = last_line(&lookup, &statement),
                        .column = statement.column,
                        .nesting = count_nesting(&lookup, &statement),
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
