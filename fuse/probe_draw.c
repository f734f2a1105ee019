#include "fuse/probe_draw.h"

#include "fuse/frame_binding.h"
#include "fuse/probe_address.h"
#include "fuse/probe_look.h"

enum {

    /* Bursts vary in length, so that they reach different depths of an inner loop. */
    SHORTEST_BURST = 2,
    LONGEST_BURST = 8,
    FREE_LOOKS = 48, /* samples get the first chance, since they cost nothing */
    LUCKY_ODDS = 8,
    SAMPLES_TO_WAIT = 3, /* for an access that is known to run */
    SAMPLES_OF_SILENCE = 60,
    FORMULA_DRAWS = 4,
};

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
        look_try_address(inquiry, question, look,
                         address_by_formula(site, progress, inquiry->random), DRAWN_BY_FORMULA);
    }
}

static void draw_for(Inquiry *inquiry, Question *question, Look *look)
{
    const AccessSite *site = inquiry_site(inquiry, question);
    const ObservedFrame *innermost = &look->observation->frames[0];
    uint64_t address;
    int index;
    if (!site) {
        const CfgBlock *code = frame_block(inquiry->models, innermost, &index);
        if (code && address_by_registers(code, (IndexRange){index, code->instruction_count},
                                         OP_STORE, innermost, &look->memory, &address))
            look_try_address(inquiry, question, look, address, DRAWN_NOW);
        return;
    }
    index = sites_find(look->own->sites, site);
    if (index != NO_SITE && address_has_formula(site_at(look->own->sites, index))) {
        AccessSite bound = *site_at(look->own->sites, index);
        draw_by_formula(inquiry, question, look, &bound);
    } else if (address_in_look(inquiry, site, look, &address)) {
        question->has_run = true;
        look_try_address(inquiry, question, look, address, DRAWN_NOW);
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
        look_try_edges(inquiry, question, &look);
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
        look_try_address(inquiry, other, &look, address, DRAWN_NOW);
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
