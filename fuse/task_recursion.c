#include "fuse/task_recursion.h"

#include "fuse/frame_binding.h"
#include "fuse/task_calls.h"
#include "fuse/task_coverage.h"
#include "static/abi.h"

#include <math.h>

enum {
    FEWEST_SAMPLES = 4,
    FIRST_INSTRUCTIONS = 60000,
    MAX_DOUBLINGS = 4,
    MAX_REHEARSALS = 64,
    REHEARSALS_AFTER_VERDICT = 6,
};

static const double LEAST_PARALLELISM = 1.1, AMPLE_BRANCHING = 1.25, LEAF_SHARE = 0.8,
                    LEAST_INSTRUCTION_SECONDS = 1e-10;

void recursion_case_clear(RecursionCase *recursion)
{
    recursion_facts_clear(&recursion->facts);
}

static bool is_in_function(const ObservedFrame *frame, const Binary *binary, const Symbol *symbol)
{
    return symbol && frame->binary == binary && frame->address - symbol->address < symbol->size;
}

bool recursion_case_count(RecursionCase *recursion, const Observation *observation,
                          const ActiveFunction *active)
{
    const ObservedFrame *outermost = &observation->frames[active->frame];
    const Symbol *symbol =
        active->is_recursive ? binary_function_at(outermost->binary, outermost->address) : NULL;
    int depth = 0;
    for (int frame = 0; symbol && frame < active->frame; frame++)
        depth += is_in_function(&observation->frames[frame], outermost->binary, symbol);
    recursion->place = active->place;
    recursion->deepest = MAX(recursion->deepest, MIN(depth, RECURSION_DEPTHS - 1));
    recursion->seconds += observation->seconds;
    recursion->depth_seconds[MIN(depth, RECURSION_DEPTHS - 1)] += observation->seconds;
    return ++recursion->samples >= MAX(recursion->next_rehearsal, FEWEST_SAMPLES) && depth > 0 &&
           2 * depth >= recursion->deepest && !recursion->is_dependent &&
           recursion->rehearsals < MAX_REHEARSALS;
}

/* Starts take turns: the sample itself, the innermost call that waits for another, and one further
 * out, whose next call has data that the program cannot have reached since. */
static int choose_frame(const RecursionCase *recursion, const Observation *observation)
{
    const Cfg *cfg = recursion->facts.function;
    g_autoptr(GArray) waiting = g_array_new(false, false, sizeof(int));
    for (int frame = 1; frame < observation->frame_count; frame++)
        if (observation->frames[frame].known_registers &&
            is_in_function(&observation->frames[frame], cfg->binary, cfg->symbol) &&
            is_in_function(&observation->frames[frame - 1], cfg->binary, cfg->symbol))
            g_array_append_val(waiting, frame);
    guint turn = recursion->rehearsals % 4;
    bool is_in_library = observation->frames[0].binary != cfg->binary;
    if (waiting->len == 0 || (turn == 0 && !is_in_library))
        return is_in_library ? -1 : 0;
    return g_array_index(waiting, int, (waiting->len - 1) * (MAX(turn, 1) - 1) / 2);
}

/* Returns where the stack of the innermost call from a frame on ends, and counts those above. */
static uint64_t find_frame_top(const Cfg *cfg, const Observation *observation, int first,
                               int *depth)
{
    uint64_t top = 0;
    *depth = -1;
    for (int frame = first; frame + 1 < observation->frame_count; frame++) {
        const ObservedFrame *caller = &observation->frames[frame + 1];
        if (is_in_function(&observation->frames[frame], cfg->binary, cfg->symbol) &&
            ++*depth == 0 && caller->known_registers >> abi.stack_pointer & 1)
            top = caller->registers[abi.stack_pointer];
    }
    return top;
}

/* Then, if no two calls fit in a rehearsal, the leaves are large and only a longer one will do. */
static bool works_in_leaves(const RecursionCase *recursion)
{
    return recursion->rehearsals > 1 &&
           recursion->depth_seconds[recursion->deepest] > LEAF_SHARE * recursion->seconds;
}

void recursion_case_examine(RecursionCase *recursion, const TaskExaminer *examiner,
                            const Observation *observation, const Cfg *cfg)
{
    if (!recursion->facts.function)
        recursion_facts_init(&recursion->facts, cfg);
    int index = choose_frame(recursion, observation), depth;
    if (index < 0)
        return;
    const ObservedFrame *frame = &observation->frames[index];
    g_auto(Memory) memory = observation_memory(observation, examiner->read_memory);
    if (recursion->facts.pairs->len == 0 && works_in_leaves(recursion))
        recursion->doublings = MIN(recursion->doublings + 1, MAX_DOUBLINGS);
    RehearsalStart start = {.cfgs = examiner->cfgs,
                            .memory = &memory,
                            .code = {frame->binary, frame->address},
                            .is_after_call = index > 0,
                            .unsorts = recursion->lacks_evidence &&
                                       recursion->facts.writes_shared && recursion->rehearsals % 3,
                            .registers = frame->registers,
                            .known_registers = frame->known_registers,
                            .frame_top = find_frame_top(cfg, observation, index, &depth),
                            .instructions = FIRST_INSTRUCTIONS << recursion->doublings};
    double longest = (double)recursion_rehearse(&recursion->facts, &start);
    /* The calls above are known only by their number; half of them are taken to have doubled it. */
    recursion->entry_instructions =
        MAX(recursion->entry_instructions, longest * pow(2, depth / 2.0));
    recursion->rehearsals++;

    g_auto(RecursiveCalls) calls = recursive_calls_of(&recursion->facts);
    recursion->is_dependent = recursion->facts.ordered_routine || calls.are_dependent;
    /* A sort has often finished with the sampled keys by the time that they are read. */
    recursion->lacks_evidence = !calls.tasks || recursion->facts.branching < AMPLE_BRANCHING ||
                                recursion_unexercised_code(&recursion->facts).binary;
    bool is_settled =
        !recursion->lacks_evidence && recursion->rehearsals >= REHEARSALS_AFTER_VERDICT;
    recursion->next_rehearsal = is_settled ? 2 * recursion->samples : recursion->samples * 9 / 8;
}

/* Work at a depth is spread over as many calls as the branching has made by then. Samples cannot
 * tell a share of less than one of them from none. */
static double self_parallelism(const RecursionCase *recursion, double branching)
{
    double critical = 0;
    for (int depth = 0; depth < RECURSION_DEPTHS; depth++)
        critical += recursion->depth_seconds[depth] / recursion->seconds / pow(branching, depth);
    return 1 / MAX(critical, 1.0 / recursion->samples);
}

static Finding refusal(char *reason)
{
    Finding finding = finding_unknown(g_intern_string(reason));
    g_free(reason);
    return finding;
}

static Finding refuse_unexercised(CodeAddress code)
{
    size_t count;
    const SourceFrame *frames = debug_frames(code.binary, code.address, &count);
    g_autofree char *where =
        count ? g_strdup_printf("line %d", frames[count - 1].line) : g_strdup("some of its code");
    return refusal(g_strdup_printf(
        "no dependence was seen between its small recursive calls, but %s hardly ran in them",
        where));
}

Finding recursion_case_conclude(const RecursionCase *recursion)
{
    const RecursionFacts *facts = &recursion->facts;
    if (!facts->function)
        return finding_unknown(NULL);
    if (facts->ordered_routine)
        return refusal(g_strdup_printf("its recursive calls use `%s`, which must run in order",
                                       facts->ordered_routine));
    g_auto(RecursiveCalls) calls = recursive_calls_of(facts);
    if (!calls.tasks)
        return calls.objection ? refusal(g_steal_pointer(&calls.objection)) : finding_unknown(NULL);
    CodeAddress unexercised = recursion_unexercised_code(facts);
    if (unexercised.binary)
        return refuse_unexercised(unexercised);
    double parallelism = self_parallelism(recursion, MIN(facts->branching, calls.most_branching));
    if (parallelism < LEAST_PARALLELISM)
        return finding_unknown(
            "its recursive calls are independent, but one does nearly all the work");

    Finding finding = finding_unknown(g_intern_static_string(
        "in small calls, followed byte by byte from samples, none wrote what the next used or "
        "needed its result; larger ones are taken to be alike"));
    SourcePosition reuse = {recursion->place->site.file, calls.reuse_line, 0, false};
    if (calls.reuse_line)
        finding_add_dependence(&finding, &(Dependence){.kind = DEPENDENCE_PRIVATE,
                                                       .storage = STORAGE_STACK,
                                                       .source = reuse,
                                                       .sink = reuse});
    finding.verdict = VERDICT_TASKS;
    finding.evidence = EVIDENCE_PROBED;
    finding.self_parallelism = parallelism;
    finding.entry_seconds = recursion->entry_instructions * LEAST_INSTRUCTION_SECONDS;
    finding.instances = recursion->rehearsals;
    finding.trials = calls.trials;
    finding.tasks = g_steal_pointer(&calls.tasks);
    for (guint i = 0; i < finding.tasks->len; i++)
        g_array_index(finding.tasks, Task, i).callee = recursion->place->site.function;
    return finding;
}
