/* Matches dependences to variables by name, or else by the lines of their accesses. Where several
 * variables fit, each is claimed: too many claims cost a pragma, and too few would cost a race. */
#include "planner/edits/sharing/claim.h"

#include <string.h>

struct Claims {
    GHashTable *table; /* TracedVariable -> Claim */
    const Dependence *unmatched;
};

/* How well a variable fits a dependence. */
typedef enum { FIT_NONE, FIT_INDEXED, FIT_ONE_LINE, FIT_BOTH_LINES, FIT_NAME } Fit;

/* Symbols spell a variable as `name.0`, `space::name` or `__module_MOD_name`. */
bool claim_names(const TracedVariable *variable, const char *name)
{
    static const char *const QUALIFIERS[] = {"::", "_MOD_"};
    for (size_t index = 0; name && index < G_N_ELEMENTS(QUALIFIERS); index++) {
        const char *last = g_strrstr(name, QUALIFIERS[index]);
        name = last ? last + strlen(QUALIFIERS[index]) : name;
    }
    const char *own = variable->symbol->name;
    return name && *own && g_str_has_prefix(name, own) && strchr(".[", name[strlen(own)]);
}

bool claim_is_at(const Use *use, const SourcePosition *position)
{
    return use->position.line <= position->line && position->line <= use->end_line &&
           (!position->file || g_strcmp0(position->file, use->position.file) == 0);
}

static bool could_be(const Use *use, const TracedVariable *variable, const Dependence *dependence)
{
    bool is_whole = !*use->path && use->kind != USE_PASSED;
    if (use->kind == USE_READ)
        return false;
    if (is_whole && (dependence->is_array || dependence->storage == STORAGE_HEAP) &&
        variable->symbol->type->kind <= TYPE_POINTER && !variable->symbol->type->is_reference)
        return false;
    return dependence->storage != STORAGE_REGISTER || is_whole ||
           use->variation != VARIATION_INDEXED;
}

static Fit fit_of(const TracedVariable *variable, const Dependence *dependence)
{
    bool is_written = false;
    bool may_collide = false;
    bool at_source = false;
    bool at_sink = false;
    for (guint index = 0; index < variable->uses->len; index++) {
        const Use *use = traced_use(variable, index);
        bool fits = could_be(use, variable, dependence);
        is_written |= fits;
        may_collide |= fits && use->variation != VARIATION_INDEXED;
        at_source |= claim_is_at(use, &dependence->source);
        at_sink |= claim_is_at(use, &dependence->sink);
    }
    if (is_written && claim_names(variable, dependence->name))
        return FIT_NAME;
    if (!is_written || !(at_source || at_sink))
        return FIT_NONE;
    if (!may_collide)
        return FIT_INDEXED;
    return at_source && at_sink ? FIT_BOTH_LINES : FIT_ONE_LINE;
}

static void add_claim(Claims *claims, const TracedVariable *variable, const Dependence *dependence)
{
    Claim claim = claims_on(claims, variable);
    claim.is_scratch |= dependence->kind == DEPENDENCE_PRIVATE;
    claim.is_reduced |= dependence->kind == DEPENDENCE_REDUCTION;
    claim.needs_first_value |= dependence->needs_first_value;
    claim.bytes = MAX(claim.bytes, dependence->bytes);
    g_hash_table_insert(claims->table, (gpointer)variable, g_memdup2(&claim, sizeof claim));
}

static bool is_scalar(const TracedVariable *variable)
{
    return type_is_number(variable->symbol->type);
}

static void match(Claims *claims, const Dependence *dependence, const Trace *trace)
{
    Fit best = FIT_NONE;
    bool scalar_fits = false;
    for (guint index = 0; index < trace->variables->len; index++) {
        const TracedVariable *variable = g_ptr_array_index(trace->variables, index);
        Fit fit = fit_of(variable, dependence);
        scalar_fits = fit > best ? false : scalar_fits;
        best = MAX(best, fit);
        scalar_fits |= fit == best && is_scalar(variable);
    }
    /* The text settles what the compiler kept in registers, with no help from here. */
    if (dependence->storage == STORAGE_REGISTER && (best <= FIT_INDEXED || scalar_fits))
        return;
    if (best == FIT_NONE && !claims->unmatched)
        claims->unmatched = dependence;
    for (guint index = 0; best != FIT_NONE && index < trace->variables->len; index++) {
        const TracedVariable *variable = g_ptr_array_index(trace->variables, index);
        if (fit_of(variable, dependence) == best)
            add_claim(claims, variable, dependence);
    }
}

Claims *claims_match(const Finding *finding, const Trace *trace)
{
    Claims *claims = g_new0(Claims, 1);
    claims->table = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint index = 0; index < finding_dependence_count(finding); index++) {
        const Dependence *dependence = finding_dependence(finding, index);
        if (dependence->kind == DEPENDENCE_PRIVATE || dependence->kind == DEPENDENCE_REDUCTION)
            match(claims, dependence, trace);
    }
    return claims;
}

void claims_free(Claims *claims)
{
    g_hash_table_unref(claims->table);
    g_free(claims);
}

Claim claims_on(const Claims *claims, const TracedVariable *variable)
{
    const Claim *claim = g_hash_table_lookup(claims->table, variable);
    return claim ? *claim : (Claim){0};
}

const Dependence *claims_unmatched(const Claims *claims)
{
    return claims->unmatched;
}
