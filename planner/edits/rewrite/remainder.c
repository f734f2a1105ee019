#include "planner/edits/rewrite/remainder.h"

#include "planner/accesses/library_table.h"
#include "planner/accesses/path.h"
#include "planner/edits/sharing/claim.h"
#include "planner/edits/sharing/fate.h"

bool use_changes(const Use *use)
{
    return use->kind != USE_READ;
}

bool uses_conflict(const Use *one, const Use *other)
{
    return (use_changes(one) || use_changes(other)) && paths_overlap(one->path, other->path);
}

bool dependence_names(const Dependence *dependence, const TracedVariable *variable)
{
    g_autofree char *root =
        dependence->name ? g_strndup(dependence->name, strcspn(dependence->name, "-")) : NULL;
    return claim_names(variable, root);
}

static bool is_changed_at_an_end(const Dependence *dependence, const TracedVariable *variable,
                                 bool skips_indexed)
{
    FOR_EACH_USE (use, variable)
        if (use_changes(use) && !(skips_indexed && use->variation == VARIATION_INDEXED) &&
            (claim_is_at(use, &dependence->source) || claim_is_at(use, &dependence->sink)))
            return true;
    return false;
}

bool dependence_concerns(const Dependence *dependence, const TracedVariable *variable)
{
    return dependence_names(dependence, variable) ||
           is_changed_at_an_end(dependence, variable, false);
}

bool remainder_is_blocked_by(const Draft *draft, const TracedVariable *variable)
{
    for (guint index = 0; index < finding_dependence_count(&draft->finding); index++) {
        const Dependence *dependence = finding_dependence(&draft->finding, index);
        if (dependence_blocks(dependence) && dependence_concerns(dependence, variable))
            return true;
    }
    return false;
}

static const char *last_member(const char *path)
{
    const char *member = strrchr(path, '.');
    return member && !strpbrk(member, "[>") ? member : "";
}

bool remainder_may_forward(const Draft *draft)
{
    FOR_EACH_VARIABLE (variable, draft->trace) {
        FOR_EACH_USE (store, variable) {
            if (!variable->is_shared || !use_writes(store) || store->variation == VARIATION_NONE)
                continue;
            FOR_EACH_USE (load, variable) {
                bool is_same = load->path == store->path &&
                               memcmp(&load->address, &store->address, sizeof(Print)) == 0;
                bool is_alike = *last_member(store->path)
                                    ? strcmp(last_member(store->path), last_member(load->path)) == 0
                                    : paths_overlap(load->path, store->path);
                if (load->kind != USE_WRITE && *load->path && is_alike && !is_same)
                    return true;
            }
        }
    }
    return false;
}

/* An inlined library routine may keep the state of its object in a register. */
static bool text_shows_all(const Draft *draft, GPtrArray *refused)
{
    FOR_EACH_VARIABLE (variable, draft->trace)
        FOR_EACH_USE (use, variable)
            if (variable->is_shared && use->kind == USE_PASSED &&
                !g_ptr_array_find(refused, variable, NULL))
                return false;
    for (guint index = 0; index < draft->trace->calls->len; index++) {
        const char *name = traced_call(draft->trace, index)->name;
        if (!library_is_pure(name) && !listed_routine(name, 0, dialect_is_fortran(draft->dialect)))
            return false;
    }
    return !remainder_may_forward(draft);
}

void remainder_leave_registers_to_text(Draft *draft, GPtrArray *refused)
{
    if (!text_shows_all(draft, refused))
        return;
    for (guint index = finding_dependence_count(&draft->finding); index-- > 0;) {
        const Dependence *dependence = finding_dependence(&draft->finding, index);
        if (!dependence->name && dependence->storage == STORAGE_REGISTER &&
            dependence->kind != DEPENDENCE_EXIT && dependence->kind != DEPENDENCE_STATE)
            remainder_remove_dependence(draft, index);
    }
}

/* Where the compiler sees that two names are one variable, it may keep that in a register, and then
 * no trace shows them meet. */
static bool has_second_name(const Draft *draft, const TracedVariable *variable)
{
    TypeKind kind = variable->symbol->type->kind;
    return variable->is_shared && variable->uses->len && kind != TYPE_SEQUENCE &&
           kind != TYPE_COLLECTION &&
           (variable->symbol->is_overlaid ||
            fate_of(draft->sources, draft->loop, draft->trace, variable).is_reached_otherwise);
}

static bool may_be_aliased(const Draft *draft, const TracedVariable *variable, const Use *change)
{
    if (!path_indirections(change->path))
        return has_second_name(draft, variable);
    FOR_EACH_VARIABLE (other, draft->trace)
        if (change->variation == VARIATION_NONE && other != variable &&
            has_second_name(draft, other))
            return true;
    return false;
}

bool remainder_remove_uses(Draft *draft, TracedVariable *variable, UseTest *test,
                           const void *context)
{
    /* The test may look at the other uses. */
    g_autoptr(GArray) kept = g_array_new(FALSE, FALSE, sizeof(Use));
    const Use *changes[2] = {NULL}; /* to itself, and through it */
    FOR_EACH_USE (use, variable) {
        if (test && !test(variable, use, context))
            g_array_append_vals(kept, use, 1);
        else if (use_changes(use) &&
                 (use->variation == VARIATION_NONE || !changes[path_indirections(use->path) > 0]))
            changes[path_indirections(use->path) > 0] = use;
    }
    if (!changes[0] && !changes[1])
        return false;
    for (int index = 0; index < 2; index++)
        draft->may_be_aliased |= changes[index] && may_be_aliased(draft, variable, changes[index]);
    g_array_append_vals(g_array_set_size(variable->uses, 0), kept->data, kept->len);
    g_ptr_array_add(draft->unshared, variable);
    return true;
}

/* Lines are no guide to a value in a register, and there the text needs none. */
static bool may_concern_the_rest(const Draft *draft, const Dependence *dependence)
{
    FOR_EACH_VARIABLE (variable, draft->trace) {
        bool is_scalar = type_is_number(variable->symbol->type);
        if (variable->is_shared && dependence->storage != STORAGE_REGISTER && !is_scalar &&
            is_changed_at_an_end(dependence, variable, true))
            return true;
    }
    return false;
}

void remainder_settle(Draft *draft, TracedVariable *variable, UseTest *test, const void *context,
                      unsigned kinds)
{
    guint count = finding_dependence_count(&draft->finding);
    g_autofree bool *is_its_own = g_new0(bool, count + 1);
    for (guint index = 0; index < count; index++) {
        const Dependence *dependence = finding_dependence(&draft->finding, index);
        is_its_own[index] = kinds >> dependence->kind & 1 &&
                            (dependence->name && dependence->storage == STORAGE_REGISTER
                                 ? dependence_names(dependence, variable)
                                 : dependence_concerns(dependence, variable));
    }
    remainder_remove_uses(draft, variable, test, context);
    for (guint index = count; index-- > 0;)
        if (is_its_own[index] &&
            !may_concern_the_rest(draft, finding_dependence(&draft->finding, index)))
            remainder_remove_dependence(draft, index);
}

void remainder_remove_dependence(Draft *draft, guint index)
{
    g_array_remove_index(draft->finding.dependences, index);
}
