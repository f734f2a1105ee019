/* Finds a machine loop's statement.
 *
 * A loop's test is compiled to a branch that leaves it, and that branch keeps the statement's line
 * wherever the compiler moves it. Other exits (break, return, errors) lie on later lines. The
 * branch may sit in inlined code, as with iterators, so its position is taken in the function that
 * holds the loop's body too. The source text, where it can be read, breaks ties and finds the
 * statements that have no code of their own. */
#include "fuse/loop_source.h"

#include "fuse/runtime_library.h"

/* Compilers leave some of a loop's instructions, such as spills, with another function's lines. */
static const double HOLDING_SHARE = 0.85;

typedef struct {
    const SourceFrame *frames;
    int count;
} Position;

typedef enum { ROLE_BODY, ROLE_ERROR_EXIT, ROLE_LATCH, ROLE_EXIT } Role;

typedef struct {
    Position position;
    Role role;
    bool is_own;  /* not in an inner loop */
    bool is_work; /* it does more than move or add integers */
} Witness;

typedef struct {
    SourceCache *sources;
    const Cfg *cfg;
    int loop;
    GArray *witnesses; /* of Witness: the instructions that have a position */
} Inquiry;

typedef struct {
    Position position; /* ends with the function that holds the loop */
    int line;
    Role role;
    bool starts_loop; /* the source has a loop statement there */
} Candidate;

static const SourceFrame *last_frame(Position position)
{
    return &position.frames[position.count - 1];
}

static bool lies_in(Position position, Position function)
{
    return position.count >= function.count &&
           position.frames[function.count - 1].instance == last_frame(function)->instance;
}

static bool only_stops(const Cfg *cfg, int block)
{
    enum { STEP_LIMIT = 8 };
    const FlowGraph *flow = &cfg->flow;
    for (int step = 0; step < STEP_LIMIT && flow->first[block + 1] - flow->first[block] == 1;
         step++)
        block = flow->targets[flow->first[block]];
    return cfg->blocks[block].end == BLOCK_STOPS;
}

static Role role_of_last_instruction(const Cfg *cfg, int loop, int block)
{
    Role role = ROLE_BODY;
    const CfgBlock *code = &cfg->blocks[block];
    Flow flow = code->instructions[code->instruction_count - 1].flow;
    for (int edge = cfg->flow.first[block]; edge < cfg->flow.first[block + 1]; edge++) {
        int target = cfg->flow.targets[edge];
        if (!loop_contains(cfg->forest, loop, target))
            role = MAX(role, only_stops(cfg, target) ? ROLE_ERROR_EXIT : ROLE_EXIT);
        else if (target == cfg->forest->loops[loop].header && flow != FLOW_NEXT)
            role = MAX(role, ROLE_LATCH);
    }
    return role;
}

static bool does_work(const Instruction *instruction)
{
    for (int i = 0; i < instruction->op_count; i++) {
        Opcode opcode = instruction->ops[i].opcode;
        if (opcode >= OP_FLOAT_ADD && opcode <= OP_FLOAT_TO_FLOAT)
            return true;
    }
    return instruction->flow == FLOW_CALL || instruction->flow == FLOW_BRANCH;
}

static GArray *gather_witnesses(const Cfg *cfg, int loop)
{
    GArray *witnesses = g_array_new(false, false, sizeof(Witness));
    const LoopForest *forest = cfg->forest;
    for (int at = forest->loops[loop].begin; at < forest->loops[loop].end; at++) {
        int block = forest->order[at];
        const CfgBlock *code = &cfg->blocks[block];
        for (int i = 0; i < code->instruction_count; i++) {
            size_t count;
            const SourceFrame *frames =
                debug_frames(cfg->binary, code->instructions[i].address, &count);
            if (count == 0 || (count == 1 && frames[0].line == 0))
                continue;
            Witness witness = {.position = {frames, (int)count},
                               .is_own = forest->loop_of[block] == loop,
                               .is_work = does_work(&code->instructions[i])};
            if (i == code->instruction_count - 1 && witness.is_own)
                witness.role = role_of_last_instruction(cfg, loop, block);
            g_array_append_val(witnesses, witness);
        }
    }
    return witnesses;
}

static const Witness *witness_at(const Inquiry *inquiry, guint index)
{
    return &g_array_index(inquiry->witnesses, Witness, index);
}

static const SourceOutline *outline_of(const Inquiry *inquiry, Position position)
{
    return source_cache_get(inquiry->sources, inquiry->cfg->binary, last_frame(position)->file);
}

/* The share of the loop that lies in a function; 0 if any of its real work lies elsewhere. */
static double share_held(const Inquiry *inquiry, Position function, bool minds_work)
{
    guint inside = 0;
    for (guint i = 0; i < inquiry->witnesses->len; i++) {
        const Witness *witness = witness_at(inquiry, i);
        if (lies_in(witness->position, function))
            inside++;
        else if (witness->is_work && minds_work)
            return 0;
    }
    return (double)inside / inquiry->witnesses->len;
}

static Candidate candidate_at(const Inquiry *inquiry, const Witness *witness, int frame_count)
{
    Candidate candidate = {.position = {witness->position.frames, frame_count},
                           .role = witness->role};
    const SourceOutline *outline = outline_of(inquiry, candidate.position);
    candidate.line = source_statement_start(outline, last_frame(candidate.position)->line);
    candidate.starts_loop = source_line_kind(outline, candidate.line) != LINE_OTHER;
    return candidate;
}

/* A loop of the standard library, as in std::transform, belongs to the line that called it. */
static Candidate candidate_of(const Inquiry *inquiry, const Witness *witness)
{
    Position position = witness->position;
    bool all_in_library = true;
    for (int i = 0; i < position.count; i++)
        all_in_library &= runtime_is_library_source(position.frames[i].file);
    for (; position.count > 1; position.count--) {
        if (!all_in_library && runtime_is_library_source(last_frame(position)->file))
            continue;
        Candidate candidate = candidate_at(inquiry, witness, position.count);
        if (candidate.starts_loop ? share_held(inquiry, position, false) >= 0.5
                                  : share_held(inquiry, position, true) >= HOLDING_SHARE)
            return candidate;
    }
    return candidate_at(inquiry, witness, 1);
}

static bool is_better(const Candidate *candidate, const Candidate *best)
{
    if (best->line == 0 || candidate->line == 0)
        return candidate->line != 0;
    bool is_test = candidate->starts_loop && candidate->role == ROLE_EXIT;
    if (is_test != (best->starts_loop && best->role == ROLE_EXIT))
        return is_test;
    if (candidate->role != best->role)
        return candidate->role > best->role;
    if (candidate->position.count != best->position.count)
        return candidate->position.count < best->position.count;
    return candidate->line < best->line;
}

static Candidate best_candidate(const Inquiry *inquiry)
{
    /* Each candidate costs a pass over the loop, and an interpreter's has thousands of exits. */
    enum { CANDIDATE_LIMIT = 64 };
    Candidate best = {0};
    int tried = 0;
    for (int role = ROLE_EXIT; role >= ROLE_BODY && best.line == 0; role--) {
        for (guint i = 0; i < inquiry->witnesses->len && tried < CANDIDATE_LIMIT; i++) {
            if (witness_at(inquiry, i)->role != (Role)role)
                continue;
            Candidate candidate = candidate_of(inquiry, witness_at(inquiry, i));
            if (is_better(&candidate, &best))
                best = candidate;
            tried++;
        }
    }
    return best;
}

/* A witness's line in the function that holds the loop, or 0. */
static int line_in(const Witness *witness, Position function)
{
    if (!lies_in(witness->position, function))
        return 0;
    const SourceFrame *frame = &witness->position.frames[function.count - 1];
    return g_strcmp0(frame->file, last_frame(function)->file) == 0 ? frame->line : 0;
}

static bool has_own_code_on(const Inquiry *inquiry, Position function, int line)
{
    for (guint i = 0; i < inquiry->witnesses->len; i++) {
        if (witness_at(inquiry, i)->is_own && line_in(witness_at(inquiry, i), function) == line)
            return true;
    }
    return false;
}

/* Moves from an exit in the loop's body up to its statement. */
static int statement_line(const Inquiry *inquiry, const Candidate *candidate,
                          const LoopSource *outer)
{
    if (candidate->starts_loop)
        return candidate->line;
    const SourceOutline *outline = outline_of(inquiry, candidate->position);
    int enclosing = source_enclosing_loop(outline, candidate->line);
    if (enclosing < last_frame(candidate->position)->function_line || enclosing == outer->line)
        return candidate->line;
    bool is_this_loop = source_line_kind(outline, enclosing) == LINE_UNTESTED_LOOP ||
                        has_own_code_on(inquiry, candidate->position, enclosing);
    return enclosing > 0 && is_this_loop ? enclosing : candidate->line;
}

static int last_line(const Inquiry *inquiry, Position function, int line)
{
    for (guint i = 0; i < inquiry->witnesses->len; i++)
        line = MAX(line, line_in(witness_at(inquiry, i), function));
    return line;
}

/* When an inner loop ends, its outer one goes on. Where jump threading split one loop in two, the
 * inner part's test ends both. */
static bool is_part_of_parent(const Cfg *cfg, int loop)
{
    const LoopForest *forest = cfg->forest;
    int parent = forest->loops[loop].parent;
    bool parent_has_exit = false;
    for (int at = forest->loops[parent].begin; at < forest->loops[parent].end; at++) {
        int block = forest->order[at];
        if (cfg->blocks[block].instruction_count == 0 ||
            role_of_last_instruction(cfg, parent, block) != ROLE_EXIT)
            continue;
        if (loop_contains(forest, loop, block))
            return true;
        parent_has_exit = true;
    }
    return !parent_has_exit;
}

static LoopSource find_within(SourceCache *sources, const Cfg *cfg, int loop,
                              const LoopSource *outer)
{
    const CfgBlock *header = &cfg->blocks[cfg->forest->loops[loop].header];
    LoopSource source = {.address = header->instructions[0].address};
    g_autoptr(GArray) witnesses = gather_witnesses(cfg, loop);
    Inquiry inquiry = {sources, cfg, loop, witnesses};
    Candidate best = best_candidate(&inquiry);
    if (best.line == 0)
        return source;
    source.frames = best.position.frames;
    source.frame_count = best.position.count;
    source.file = last_frame(best.position)->file;
    source.line = statement_line(&inquiry, &best, outer);
    source.end_line = last_line(&inquiry, best.position, source.line);
    if (source.line == outer->line && source.frame_count == outer->frame_count &&
        lies_in(best.position, (Position){outer->frames, outer->frame_count}))
        source.nesting = outer->nesting + !is_part_of_parent(cfg, loop);
    return source;
}

LoopSource loop_source_find(SourceCache *sources, const Cfg *cfg, int loop)
{
    const Loop *loops = cfg->forest->loops;
    LoopSource source = {0};
    for (int depth = 1; depth <= loops[loop].depth; depth++) {
        int around = loop;
        while (loops[around].depth > depth)
            around = loops[around].parent;
        source = find_within(sources, cfg, around, &source);
    }
    return source;
}
