/* Reads the kernel's own count for a tree of processes. */
#include "agent/kernel_time.h"

#include "profile/profile.h"
#include "sampler/process_scan.h"

/* A child's time passes to its parent when it is reaped, so the sum does not fall. */
static double family_seconds(pid_t pid)
{
    g_autoptr(GArray) family = process_family(pid);
    double seconds = 0;
    for (guint i = 0; i < family->len; i++) {
        UsageEvent usage;
        if (process_usage(g_array_index(family, pid_t, i), &usage))
            seconds += usage.kernel_seconds;
    }
    return seconds;
}

KernelTime kernel_time_start(pid_t pid)
{
    return (KernelTime){pid, family_seconds(pid)};
}

void kernel_time_charge(KernelTime *time, GPtrArray *windows)
{
    double sampled = 0;
    for (guint i = 0; i < windows->len; i++)
        sampled += ((const Profile *)g_ptr_array_index(windows, i))->root->total.seconds;
    if (sampled == 0)
        return;
    double counted = family_seconds(time->pid);
    double seconds = counted - time->charged_seconds;
    time->charged_seconds = counted;
    for (guint i = 0; i < windows->len; i++) {
        Profile *window = g_ptr_array_index(windows, i);
        profile_add_row(window, REGION_KERNEL, seconds * window->root->total.seconds / sampled);
        profile_total(window);
    }
}
