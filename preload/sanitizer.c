/* AddressSanitizer's shared runtime refuses to start unless it is the first library. Its option to
 * allow that can be overridden by the program and by its launcher. So where it is loaded, this
 * library, which passes every call on to it, lists itself last. */
#include "preload/libc.h"

__attribute__((weak)) void __asan_init(void);
/* The linker gives each object its own. */
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

typedef int Visitor(struct dl_phdr_info *object, size_t size, void *context);

typedef struct {
    Visitor *visit;
    void *context;
    bool wants_ours;
} Listing;

static int visit_if_wanted(struct dl_phdr_info *object, size_t size, void *context)
{
    const Listing *listing = context;
    bool is_ours = object->dlpi_addr == (uintptr_t)&__ehdr_start;
    return is_ours == listing->wants_ours ? listing->visit(object, size, listing->context) : 0;
}

EXPORTED int dl_iterate_phdr(Visitor *visit, void *context)
{
    if (!__asan_init)
        return libc()->dl_iterate_phdr(visit, context);
    int result = libc()->dl_iterate_phdr(visit_if_wanted, &(Listing){visit, context, false});
    return result ? result
                  : libc()->dl_iterate_phdr(visit_if_wanted, &(Listing){visit, context, true});
}
