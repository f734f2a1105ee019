#include "fuse/probe_rig.h"

#include "fuse/reasons.h"

/* Arming and closing interrupt the thread too, so a silent experiment is not free. */
enum { SETUP_CHARGE = 2 };

static bool can_afford(const Rig *rig, int count)
{
    int cost = SETUP_CHARGE;
    for (int i = 0; i < count; i++)
        cost += rig->requests[i].hit_limit;
    return cost <= rig->allowance - rig->spent;
}

bool rig_start(Rig *rig, int count)
{
    if (rig->refusal || count == 0 || !can_afford(rig, count))
        return false;
    g_autoptr(GError) error = NULL;
    while (rig->count < count &&
           (rig->slots[rig->count] = breakpoint_open(&rig->requests[rig->count], &error)))
        rig->count++;
    if (error &&
        (error->code == BREAKPOINT_ERROR_SLOTS_TAKEN || error->code == BREAKPOINT_ERROR_REFUSED))
        rig->refusal =
            reason_printf("%s; loops that need watchpoints stay unknown", error->message);
    bool is_armed = !error;
    for (int i = 0; i < count && is_armed; i++)
        is_armed = breakpoint_arm(rig->slots[i]);
    rig->armed_ns = event_clock_ns();
    if (!is_armed)
        rig_release(rig);
    return is_armed;
}

void rig_stop(Rig *rig)
{
    for (int i = rig->count - 1; i >= 0; i--)
        if (breakpoint_poll(rig->slots[i]) == BREAKPOINT_ARMED)
            breakpoint_disarm(rig->slots[i]);
}

void rig_release(Rig *rig)
{
    rig_stop(rig);
    for (int i = 0; i < rig->count; i++) {
        int hits = rig_poll(rig, i);
        rig->spent += hits;
        rig->hits += hits;
        breakpoint_close(rig->slots[i]);
    }
    rig->spent += rig->count ? SETUP_CHARGE : 0;
    rig->count = 0;
}

int rig_poll(Rig *rig, int slot)
{
    size_t count;
    breakpoint_poll(rig->slots[slot]);
    breakpoint_hits(rig->slots[slot], &count);
    return (int)count;
}

bool rig_is_spent(Rig *rig, int first)
{
    for (int i = first; i < rig->count; i++)
        if (breakpoint_poll(rig->slots[i]) == BREAKPOINT_ARMED)
            return false;
    return true;
}
