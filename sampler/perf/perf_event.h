/* Opens perf events, and explains the kernel's refusals. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define SAMPLER_ERROR (sampler_error_quark())
GQuark sampler_error_quark(void);

typedef enum {
    SAMPLER_ERROR_REFUSED,
    SAMPLER_ERROR_NO_PROCESS,
    SAMPLER_ERROR_LIMIT,
} SamplerError;

/* A disabled event that sees user mode alone, and stamps its records with CLOCK_MONOTONIC. */
struct perf_event_attr perf_event_attributes(uint32_t type, uint64_t config);
/* Returns a descriptor that is closed on exec, or -1 with errno set. */
int perf_event_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
                    unsigned long flags);
/* Tries an event on this thread. */
bool perf_event_is_accepted(const struct perf_event_attr *attr);
/* An array of int that closes what is removed from it. */
GArray *perf_event_descriptors_new(void);

/* Reads /proc/sys/kernel/NAME; `fallback` where it cannot be read. */
int64_t kernel_setting(const char *name, int64_t fallback);
/* Turns the errno of perf_event_open() on `pid` into a message with its cause and remedy. */
void perf_event_set_error(GError **error, int error_number, pid_t pid);
/* The same for events on a cgroup or, where that is NULL, on the whole machine. */
void perf_event_set_wide_error(GError **error, int error_number, const char *cgroup);
/* The same, given what perf_event_paranoid is and whether a seccomp filter is in force. */
char *perf_event_explain_denial(int64_t paranoia, gboolean is_filtered, pid_t pid);
