#include "static/dependence/result.h"

enum { MAX_UNRESOLVED = 16 };

void loop_analysis_add_carry(LoopAnalysis *analysis, DependenceKind kind, int source, int sink,
                             double distance)
{
    int alike = 0;
    for (guint i = 0; i < analysis->carries->len; i++) {
        const Carry *known = &g_array_index(analysis->carries, Carry, i);
        if (known->kind == kind && known->source_site == source && known->sink_site == sink)
            return;
        alike += known->kind == kind;
    }
    const AccessSite *earlier = site_at(analysis->sites, source),
                     *later = site_at(analysis->sites, sink);
    Carry carry = {
        .kind = kind,
        .reduction = kind == DEPENDENCE_REDUCTION ? earlier->found.reduction : REDUCTION_NONE,
        .source = earlier->point,
        .sink = later->point,
        .source_site = source,
        .sink_site = sink,
        .distance = distance,
    };
    if (alike < MAX_CARRIES || !carry_blocks(&carry))
        g_array_append_val(analysis->carries, carry);
}

void loop_analysis_leave_open(LoopAnalysis *analysis, UnresolvedKind kind, Point point, int site)
{
    if (analysis->unresolved->len < MAX_UNRESOLVED)
        g_array_append_vals(analysis->unresolved, &(Unresolved){kind, point, site}, 1);
}
