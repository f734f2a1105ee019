#pragma once

#include <glib.h>

/* As g_thread_new, with a stack for signal handlers. GLib recurses without end when it has no
 * memory left to report that it has none, and the crash must still be caught. */
GThread *thread_start(const char *name, GThreadFunc function, void *data);
/* Gives the main thread such a stack. */
void thread_guard_main(void);
