/* Maps files, and turns the SIGBUS that follows a truncation into a page of zeros.
 * Copying would be safe too, but most of a large program and its DWARF is never looked at. */
#include "binary/file_view.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct View {
    atomic_bool is_taken;
    _Atomic(void *) start;
    atomic_size_t size; /* 0 unless mapped */
    struct View *next;
} View;

/* A signal handler has no argument and may take no lock, so this list is global and only grows.
 * Its entries are reused. */
static _Atomic(View *) views;
static struct sigaction previous_action;
static size_t page_size;

static const View *view_holding(const void *address)
{
    for (const View *view = views; view; view = view->next) {
        size_t size = view->size;
        if ((uintptr_t)address - (uintptr_t)view->start < size)
            return view;
    }
    return NULL;
}

static void *map_zeros(void *start, size_t size)
{
    return mmap(start, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | (start ? MAP_FIXED : 0), -1,
                0);
}

static void on_bus_error(int number, siginfo_t *fault, void *context G_GNUC_UNUSED)
{
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_size;
    if (fault->si_code == BUS_ADRERR && view_holding(page) &&
        map_zeros(page, page_size) != MAP_FAILED)
        return;
    sigaction(number, &previous_action, NULL);
    (void)raise(number);
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &action, &previous_action);
}

static View *take_view(void)
{
    for (View *view = views; view; view = view->next)
        if (!atomic_exchange(&view->is_taken, true))
            return view;
    View *view = g_new0(View, 1);
    view->is_taken = true;
    do
        view->next = views;
    while (!atomic_compare_exchange_weak(&views, &view->next, view));
    return view;
}

static void release_view(void *data)
{
    View *view = data;
    munmap(view->start, atomic_exchange(&view->size, 0) + page_size);
    view->is_taken = false;
}

GBytes *file_view_map(int descriptor, size_t size)
{
    static pthread_once_t installed = PTHREAD_ONCE_INIT;
    pthread_once(&installed, install_handler);
    if (size == 0)
        return g_bytes_new_static("", 0);

    /* The extra page ends any string that a damaged file leaves open. */
    void *start = map_zeros(NULL, size + page_size);
    if (start == MAP_FAILED)
        return NULL;
    if (mmap(start, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) == MAP_FAILED) {
        munmap(start, size + page_size);
        return NULL;
    }
    View *view = take_view();
    view->start = start;
    view->size = size;
    return g_bytes_new_with_free_func(start, size, release_view, view);
}

void file_view_forget_pages(const void *address)
{
    const View *view = view_holding(address);
    if (view)
        madvise(view->start, view->size, MADV_DONTNEED);
}
