#include "fuse/probe_draw.h"

#include "fuse/frame_binding.h"
#include "fuse/probe_address.h"
#include "static/abi.h"
#include "static/dependence.h"

enum {
    CALLER_DEPTH = 3,
    /* Bursts vary in length, so that they reach different depths of an inner loop. */
    SHORTEST_BURST = 2,
    LONGEST_BURST = 8,
    FREE_LOOKS = 48, /* samples get the first chance, since they cost nothing */
    LUCKY_ODDS = 8,
    SAMPLES_TO_WAIT = 3, /* for an access that is known to run */
    SAMPLES_OF_SILENCE = 60,
    FORMULA_DRAWS = 4,
    REACH_MARGIN = 64,
    LONGEST_REACH = 1 << 20,
    USER_ADDRESS_BITS = 47,
    RED_ZONE_BYTES = 128,
};

typedef enum {
    DRAWN_NOW, /* in the iteration that the look is in */
    DRAWN_BY_FORMULA,
    DRAWN_AT_EDGE,
} DrawKind;

/* One moment of one instance. */
typedef struct {
    const Observation *observation;
    int frame;
    Point point;
    bool is_innermost; /* the point is the instruction about to run, and not a call */
    Memory memory;
    Binding *binding;
    LoopAnalysis *own; /* of this instance */
    bool is_tested, is_familiar;
    int stretch;
} Look;

static void look_clear(Look *look)
{
    loop_analysis_free(look->own);
    binding_free(look->binding);
    memory_clear(&look->memory);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Look, look_clear)

static bool look_open(Look *look, const Inquiry *inquiry, const Observation *observation, int frame)
{
    const LoopAnalysis *first = inquiry->analysis;
    *look = (Look){observation, frame, .memory = observation_memory(observation, true)};
    look->is_innermost = frame_locate(inquiry->graph, observation, frame, &look->point) == 0;
    look->binding = frame_bind(inquiry->models, inquiry->graph, observation, frame, &look->memory,
                               CALLER_DEPTH);
    if (!look->binding)
        return false;
    look->own = loop_analysis_new(inquiry->graph, first->instance->loop, look->binding,
                                  &first->statement, first->latencies);
    Instance *instance = look->own->instance;
    int64_t last = instance_trips(instance, instance->loop)->last_bound;
    look->is_familiar = loop_analysis_signature(look->own) == inquiry->signature;
    look->stretch = inquiry->stretch;
    /* An instance that starts at its sample is taken to end where the first one did. */
    int64_t whole =
        instance->is_partial ? instance_trips(first->instance, instance->loop)->last_bound : last;
    double done = (double)(instance->sampled_iteration + whole - last) + 0.5;
    if (instance->sampled_iteration >= 0 && last < UNBOUNDED)
        look->stretch = (int)CLAMP(done * inquiry->stretch_count / ((double)whole + 1), 0,
                                   inquiry->stretch_count - 1);
    return true;
}

/* The instance that was replayed knows most, but its addresses may not be this one's. */
static LoopAnalysis *look_analysis(Look *look, const Inquiry *inquiry)
{
    if (look->is_familiar)
        return inquiry->analysis;
    if (!look->is_tested)
        loop_analysis_test(look->own);
    look->is_tested = true;
    return look->own;
}

static gpointer credit_key(int site, uint64_t address)
{
    return GSIZE_TO_POINTER(address ^ (uint64_t)site << USER_ADDRESS_BITS);
}

static int credits_at(const Inquiry *inquiry, gpointer key)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(inquiry->credits, key));
}

void draw_add_credit(Inquiry *inquiry, int site, uint64_t address)
{
    gpointer key = credit_key(site, address);
    g_hash_table_insert(inquiry->credits, key, GINT_TO_POINTER(credits_at(inquiry, key) + 1));
}

bool draw_claim_credit(Inquiry *inquiry, int site, uint64_t address)
{
    gpointer key = credit_key(site, address);
    int credits = credits_at(inquiry, key);
    if (credits > 0)
        g_hash_table_insert(inquiry->credits, key, GINT_TO_POINTER(credits - 1));
    return credits > 0;
}

/* An access of unknown extent is taken to stay within its reach until one of its own trials shows
 * otherwise. */
static bool may_reach(const Inquiry *inquiry, const AccessSite *site, Interval byte)
{
    int index = sites_find(inquiry->analysis->sites, site);
    const Question *question = index == NO_SITE ? NULL : inquiry_question_about(inquiry, index);
    return intervals_meet(site->bytes, byte) &&
           (!question || address_has_formula(site) || intervals_meet(question->reach, byte));
}

static bool reduce_alike(const AccessSite *first, const AccessSite *second)
{
    return first->reduction != REDUCTION_NONE && first->reduction == second->reduction;
}

/* Whether another iteration could conflict with an access at a byte outside the scratch. Where the
 * byte is known to be the iteration's own, `owner` is an access that makes it so. */
static bool has_rival_at(const Inquiry *inquiry, const LoopAnalysis *analysis,
                         const AccessSite *site, const AccessSite *owner, uint64_t address)
{
    Interval byte = {(int64_t)address, (int64_t)address};
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *other = site_at(analysis->sites, i);
        if ((other->is_write || site->is_write || owner) && !other->is_local &&
            !reduce_alike(site, other) && may_reach(inquiry, other, byte) &&
            sites_may_conflict(inquiry->graph, other, owner ? owner : site))
            return true;
    }
    return false;
}

/* An access that moves with the loop, and is at a byte in the iteration that a look is in. */
static const AccessSite *find_owner(const Look *look, uint64_t address)
{
    int64_t iteration = look->own->instance->sampled_iteration;
    bool is_exact;
    for (int i = 0; iteration >= 0 && i < (int)look->own->sites->len; i++)
        if (address_owner(site_at(look->own->sites, i), address, &is_exact) == iteration)
            return site_at(look->own->sites, i);
    return NULL;
}

/* An access that every iteration makes needs no watchpoint to show when it comes to a byte. */
static bool address_conflicts(Inquiry *inquiry, Question *question, const Look *look,
                              uint64_t address)
{
    Instance *instance = look->own->instance;
    const AccessSite *site = inquiry_site(inquiry, question);
    Touch drawn = {question->site, site->point, instance->sampled_iteration,
                   .writes = site->is_write};
    for (int i = 0; drawn.iteration >= 0 && i < (int)look->own->sites->len; i++) {
        const AccessSite *other = site_at(look->own->sites, i);
        bool is_exact = false;
        Touch known = {NO_SITE, other->point, address_owner(other, address, &is_exact),
                       .writes = other->is_write};
        if (known.iteration < 0 || known.iteration == drawn.iteration || !is_exact ||
            !(known.writes || drawn.writes) ||
            !instance_always_runs(instance, other->point.block, instance->loop))
            continue;
        known.site = sites_find(inquiry->analysis->sites, other);
        if (known.site == NO_SITE ||
            reduce_alike(site, site_at(inquiry->analysis->sites, known.site)))
            continue;
        CellConflict conflict = known.iteration < drawn.iteration ? cell_conflict(&known, &drawn)
                                                                  : cell_conflict(&drawn, &known);
        inquiry_add_conflict(inquiry, &conflict, address);
        question->conflicts++;
        return true;
    }
    return false;
}

/* An access that starts at one place in every iteration stays near it, and any other may go
 * anywhere. What was cleared for being out of its reach was cleared too soon. */
static void extend_reach(Inquiry *inquiry, Question *stray, uint64_t address)
{
    const AccessSite *site = inquiry_site(inquiry, stray);
    Interval byte = {(int64_t)address, (int64_t)address};
    if (intervals_meet(stray->reach, byte))
        return;
    Interval reach = interval_union(stray->reach, byte);
    int64_t margin = reach.high - reach.low + REACH_MARGIN;
    stray->reach = site->is_fixed && margin < LONGEST_REACH && !address_has_formula(site)
                       ? (Interval){reach.low - margin, reach.high + margin}
                       : INTERVAL_ALL;
    for (guint i = 0; !address_has_formula(site) && i < inquiry->questions->len; i++) {
        Question *other = inquiry_question(inquiry, i);
        const AccessSite *rival = inquiry_site(inquiry, other);
        if (rival && other->trusts_reaches && (site->is_write || rival->is_write)) {
            other->plain_trials = 0;
            other->has_edges = false;
            memset(other->drawn, 0, sizeof other->drawn);
        }
    }
}

static bool is_in_callee_frames(const Look *look, uint64_t address)
{
    const ObservedFrame *frame = &look->observation->frames[look->frame];
    return address >= look->observation->stack_address - RED_ZONE_BYTES &&
           address < frame->registers[abi.stack_pointer];
}

static bool address_settles(Inquiry *inquiry, Question *question, Look *look, uint64_t address,
                            bool is_current)
{
    AccessSite *site = inquiry_site(inquiry, question);
    LoopAnalysis *analysis = look_analysis(look, inquiry);
    int index = sites_find(analysis->sites, site);
    if (is_in_callee_frames(look, address))
        return true;
    int filler = index == NO_SITE ? NO_SITE : dependences_find_filler(analysis, index, address);
    if (filler != NO_SITE) {
        filler = sites_find(inquiry->analysis->sites, site_at(analysis->sites, filler));
        if (filler != NO_SITE)
            site_at(inquiry->analysis->sites, filler)->is_private = true;
        return true;
    }
    question->trusts_reaches = true;
    const AccessSite *owner = is_current ? find_owner(look, address) : NULL;
    if (owner && !has_rival_at(inquiry, look->own, site, owner, address))
        return true;
    extend_reach(inquiry, question, address);
    return index != NO_SITE &&
           !has_rival_at(inquiry, analysis, site_at(analysis->sites, index), NULL, address);
}

/* A slot or a global that was read after the sample may have moved on since. */
static bool is_from_one_moment(const Inquiry *inquiry, const AccessSite *site, const Look *look)
{
    ValueId place = graph_value(inquiry->graph, site->value)->arguments[ACCESS_ADDRESS];
    uint64_t address;
    return !binding_has_read_late(look->binding) ||
           binding_evaluate(look->binding, place, EVALUATE_EXACTLY, &address);
}

static void try_address(Inquiry *inquiry, Question *question, Look *look, uint64_t address,
                        DrawKind kind)
{
    const AccessSite *site = inquiry_site(inquiry, question);
    bool is_edge = kind == DRAWN_AT_EDGE;
    bool is_current = kind == DRAWN_NOW && site && is_from_one_moment(inquiry, site, look);
    if (address >> USER_ADDRESS_BITS || address == 0 ||
        (!site && is_in_callee_frames(look, address)))
        return;
    bool is_settled = site && address_settles(inquiry, question, look, address, is_current);
    if (!is_settled && is_current && address_conflicts(inquiry, question, look, address))
        return;
    Candidate candidate = {address, look->stretch, question->attempts,
                           .needs_reads = !site || site->is_write || question->touches_written,
                           .is_edge = is_edge};
    question->drawn[look->stretch] += !is_edge;
    if (!is_settled)
        g_array_append_val(question->candidates, candidate);
    else if (!is_edge)
        question_pass(inquiry, question, look->stretch, &question->plain_trials);
}

/* One carried cell in a large buffer is too rare for chance to find. It is mostly at an end,
 * or where the replay saw a load that no store came before. */
static void try_edges(Inquiry *inquiry, Question *question, Look *look)
{
    const AccessSite *site = inquiry_site(inquiry, question);
    if (!site || question->has_edges || !look->is_familiar)
        return;
    Interval bytes = site->bytes;
    bool is_whole_object = site->object.owner && !address_has_formula(site) &&
                           bytes.high - bytes.low + 1 == site->object.end - site->object.begin;
    if (interval_is_bounded(bytes) && bytes.high - bytes.low >= site->size && !is_whole_object &&
        !site->stride) {
        try_address(inquiry, question, look, bytes.low, DRAWN_AT_EDGE);
        try_address(inquiry, question, look, bytes.high, DRAWN_AT_EDGE);
    }
    if (site->needs_first_value)
        try_address(inquiry, question, look, site->exposed_byte, DRAWN_AT_EDGE);
    question->has_edges = true;
}

static const CfgBlock *running_block(ModelCache *models, const ObservedFrame *frame, int *index)
{
    const Cfg *cfg =
        frame->binary ? model_cache_function(models, frame->binary, frame->address) : NULL;
    int node = cfg ? cfg_block_at(cfg, frame->address, index) : -1;
    return node < 0 ? NULL : &cfg->blocks[node];
}

/* A deeper call of a recursion has no place in the graph, but its instructions are the same. */
static bool address_in_recursion(const Inquiry *inquiry, const AccessSite *site, Look *look,
                                 uint64_t *address)
{
    const Outline *outline = inquiry->graph->outline;
    const CfgBlock *code = outline->blocks[site->point.block].code;
    const ObservedFrame *frame = &look->observation->frames[0];
    IndexRange instruction = {site->point.instruction, site->point.instruction + 1};
    return code && frame->binary == outline_binary(outline, site->point.block) &&
           address_by_registers(code, instruction, site->is_write ? OP_STORE : OP_LOAD, frame,
                                &look->memory, address);
}

static bool address_in_look(const Inquiry *inquiry, const AccessSite *site, Look *look,
                            uint64_t *address)
{
    if (!site->value)
        return false;
    if (site->is_anywhere)
        return address_in_recursion(inquiry, site, look, address);
    return node_dominates(inquiry->graph->outline->forest, site->point.block, look->point.block) &&
           address_by_binding(inquiry->graph, look->binding, site, inquiry->random, address);
}

static void draw_by_formula(Inquiry *inquiry, Question *question, Look *look,
                            const AccessSite *site)
{
    for (int i = 0; i == 0 || (i < FORMULA_DRAWS && question_wants_draws(inquiry, question)); i++) {
        double progress = (look->stretch + g_rand_double(inquiry->random)) / inquiry->stretch_count;
        try_address(inquiry, question, look, address_by_formula(site, progress, inquiry->random),
                    DRAWN_BY_FORMULA);
    }
}

static void draw_for(Inquiry *inquiry, Question *question, Look *look)
{
    const AccessSite *site = inquiry_site(inquiry, question);
    const ObservedFrame *innermost = &look->observation->frames[0];
    uint64_t address;
    int index;
    if (!site) {
        const CfgBlock *code = running_block(inquiry->models, innermost, &index);
        if (code && address_by_registers(code, (IndexRange){index, code->instruction_count},
                                         OP_STORE, innermost, &look->memory, &address))
            try_address(inquiry, question, look, address, DRAWN_NOW);
        return;
    }
    index = sites_find(look->own->sites, site);
    if (index != NO_SITE && address_has_formula(site_at(look->own->sites, index))) {
        AccessSite bound = *site_at(look->own->sites, index);
        draw_by_formula(inquiry, question, look, &bound);
    } else if (address_in_look(inquiry, site, look, &address)) {
        question->has_run = true;
        try_address(inquiry, question, look, address, DRAWN_NOW);
    }
}

/* Draws that need no watchpoint are free, and each makes a rare conflict likelier to show. */
static bool takes_draw(const Inquiry *inquiry, const Question *question)
{
    return (question->watches == 0 && question->candidates->len == 0) ||
           question_wants_draws(inquiry, question);
}

void draw_from_sample(Inquiry *inquiry, const Observation *observation, int frame)
{
    g_auto(Look) look = {0};
    if (!look_open(&look, inquiry, observation, frame))
        return;
    inquiry->looks_in_stretch =
        look.stretch == inquiry->stretch ? inquiry->looks_in_stretch + 1 : 1;
    inquiry->stretch = look.stretch;
    for (guint i = 0; i < inquiry->questions->len; i++) {
        Question *question = inquiry_question(inquiry, i);
        try_edges(inquiry, question, &look);
        int drawn = question->drawn[look.stretch];
        if (!takes_draw(inquiry, question))
            continue;
        draw_for(inquiry, question, &look);
        question->looks++;
        question->lucky_looks += question->drawn[look.stretch] != drawn;
    }
}

/* Samples alone will do for an access that they often find. */
static bool needs_breakpoint(const Inquiry *inquiry, const Question *question)
{
    const AccessSite *site = inquiry_site(inquiry, question);
    return site && site->value && (!address_has_formula(site) || question->may_be_idle) &&
           question_wants_draws(inquiry, question) &&
           question->candidates->len < BREAKPOINT_SLOTS && question->looks >= FREE_LOOKS &&
           (question->lucky_looks * LUCKY_ODDS < question->looks * question->burden ||
            !question->has_run || inquiry_is_slow(inquiry));
}

/* One hit serves all the accesses of its block. */
static bool has_slot(const Draw *draw, int count, const Inquiry *inquiry, int block)
{
    for (int slot = 0; slot < count; slot++)
        if (inquiry_site(inquiry, inquiry_question(inquiry, draw->questions[slot]))->point.block ==
            block)
            return true;
    return false;
}

bool draw_start(Draw *draw, Inquiry *inquiry, Rig *rig)
{
    *draw = (Draw){0};
    int count = 0, total = (int)inquiry->questions->len;
    int first = g_rand_int_range(inquiry->random, 0, MAX(total, 1));
    for (int i = 0; i < total && count < BREAKPOINT_SLOTS; i++) {
        const Question *question = inquiry_question(inquiry, (first + i) % total);
        if (!needs_breakpoint(inquiry, question))
            continue;
        const AccessSite *site = inquiry_site(inquiry, question);
        if (has_slot(draw, count, inquiry, site->point.block))
            continue;
        /* In a recursion, only the accesses ahead of a hit can be worked out. */
        Point point = {site->point.block, site->is_anywhere ? 0 : site->point.instruction};
        CodeAddress code = graph_code_address(inquiry->graph, point.block, point.instruction);
        Memory images = observation_memory(inquiry->sighting->sample, false);
        uint64_t bias;
        if (!memory_bias(&images, code.binary, &bias))
            continue;
        draw->questions[count] = (first + i) % total;
        rig->requests[count++] =
            sighting_request(inquiry->sighting, BREAK_ON_EXECUTE, code.address + bias,
                             g_rand_int_range(inquiry->random, SHORTEST_BURST, LONGEST_BURST + 1));
    }
    return rig_start(rig, count);
}

bool draw_is_over(const Draw *draw, const Inquiry *inquiry, Rig *rig)
{
    bool awaits_first_run = false;
    for (int slot = 0; slot < rig->count; slot++)
        awaits_first_run |=
            rig_poll(rig, slot) == 0 && !inquiry_question(inquiry, draw->questions[slot])->has_run;
    return rig_is_spent(rig, 0) ||
           draw->samples >= (awaits_first_run ? SAMPLES_OF_SILENCE : SAMPLES_TO_WAIT);
}

static bool draw_from_hit(Inquiry *inquiry, Question *question, const BreakpointHit *hit)
{
    g_autofree PlacedHit *placed = g_new(PlacedHit, 1);
    g_auto(Look) look = {0};
    uint64_t address;
    hit_place(placed, hit, false, inquiry->sighting);
    question->has_run |= placed->place == HIT_UNPLACED;
    if (placed->place != HIT_IN_LOOP)
        return false;
    const AccessSite *site = inquiry_site(inquiry, question);
    bool is_open = look_open(&look, inquiry, &placed->observation, placed->frame);
    /* Another copy of a callee has the same instruction, and a question of its own. */
    if (is_open && look.is_innermost && !site->is_anywhere && look.point.block != site->point.block)
        return false;
    question->has_run = true;
    bool has_learnt = false;
    for (guint i = 0; is_open && i < inquiry->questions->len; i++) {
        Question *other = inquiry_question(inquiry, i);
        const AccessSite *access = inquiry_site(inquiry, other);
        if (!access || access->point.block != site->point.block ||
            (other != question && (address_has_formula(access) || !takes_draw(inquiry, other))) ||
            !address_in_look(inquiry, access, &look, &address))
            continue;
        other->has_run = has_learnt = true;
        try_address(inquiry, other, &look, address, DRAWN_NOW);
    }
    return has_learnt;
}

bool draw_finish(const Draw *draw, Inquiry *inquiry, Rig *rig)
{
    bool has_learnt = false;
    for (int slot = 0; slot < rig->count; slot++) {
        Question *question = inquiry_question(inquiry, draw->questions[slot]);
        size_t count;
        const BreakpointHit *hits = breakpoint_hits(rig->slots[slot], &count);
        for (size_t i = 0; i < count; i++)
            has_learnt |= draw_from_hit(inquiry, question, &hits[i]);
        if (count == 0 && draw->samples >= SAMPLES_OF_SILENCE) {
            has_learnt |= (draw->stretches & ~question->silent_spans) != 0;
            question->silent_spans |= draw->stretches;
        }
    }
    return has_learnt;
}
