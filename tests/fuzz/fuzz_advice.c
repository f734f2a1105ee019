/* Reads arbitrary text as each language, and asks for advice on its loops. tests/programs/advice
 * makes a good corpus. */
#include "planner/edits/adviser.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void advise_on_loops(const char *path, const char *text, size_t length, Verdict verdict)
{
    Adviser *adviser = adviser_new();
    adviser_add_source(adviser, path, text, length);
    Finding finding = finding_unknown(NULL);
    finding.verdict = verdict;
    AdviceRequest request = {
        .file = path, .line = 1, .finding = &finding, .cores = 8, .tile = {8, 8}};
    for (const char *at = text; at < text + length; request.line++) {
        const char *newline = memchr(at, '\n', text + length - at);
        size_t width = newline ? (size_t)(newline - at) : (size_t)(text + length - at);
        if (memmem(at, width, "for", 3) || memmem(at, width, "do", 2)) {
            Advice advice = adviser_advise(adviser, &request);
            if (!advice.pragma == !advice.change)
                abort();
            advice_clear(&advice);
        }
        at += width + 1;
    }
    adviser_free(adviser);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const PATHS[] = {"/a.c", "/a.cpp", "/a.f90", "/a.f"};
    for (size_t index = 0; index < G_N_ELEMENTS(PATHS); index++) {
        advise_on_loops(PATHS[index], (const char *)data, size, VERDICT_DOALL);
        advise_on_loops(PATHS[index], (const char *)data, size, VERDICT_DOACROSS);
    }
    return 0;
}
