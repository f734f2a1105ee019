/* Opens a shared library and looks up its functions. */
#include "agent/metrics/late_library.h"

#include "agent/error.h"

#include <dlfcn.h>
#include <string.h>

bool late_library_load(const char *file, const char *package, const char *const *names,
                       void *pointers, GError **error)
{
    void *library = dlopen(file, RTLD_LAZY | RTLD_NODELETE);
    for (size_t i = 0; names[i]; i++) {
        void *function = library ? dlsym(library, names[i]) : NULL;
        if (!function)
            return agent_fail(error, "%s; install it with: sudo apt install %s", dlerror(),
                              package);
        memcpy((char *)pointers + i * sizeof function, &function, sizeof function);
    }
    return true;
}
