/* Remembers recent whole stacks. A frame is recognised by its function and its place on the stack.
 */
#include "sampler/unwind/stack_history.h"

enum { REMEMBERED_STACKS = 32, DEEPEST_REMEMBERED = 256 };

typedef struct {
    const Image *image;
    uint64_t bias, address, cfa;
} PastFrame;

typedef struct {
    uint64_t digest;
    guint count;
    PastFrame frames[]; /* outermost first */
} PastStack;

struct StackHistory {
    GQueue stacks; /* of PastStack, latest first */
};

StackHistory *stack_history_new(void)
{
    return g_new0(StackHistory, 1);
}

void stack_history_free(StackHistory *history)
{
    if (!history)
        return;
    g_queue_clear_full(&history->stacks, g_free);
    g_free(history);
}

void stack_history_remember(StackHistory *history, const GArray *frames)
{
    const UnwoundFrame *outermost = &g_array_index(frames, UnwoundFrame, frames->len - 1);
    guint count = MIN(frames->len, DEEPEST_REMEMBERED);
    PastStack *stack = g_malloc(sizeof *stack + count * sizeof(PastFrame));
    *stack = (PastStack){.count = count};
    for (guint i = 0; i < count; i++) {
        const UnwoundFrame *frame = outermost - i;
        stack->frames[i] = (PastFrame){frame->image, frame->bias, frame->address, frame->cfa};
        /* Stacks that differ only in where the innermost function was are kept once. */
        stack->digest = stack->digest * 1000003 + frame->cfa + (i + 1 < count ? frame->address : 0);
    }
    for (GList *link = history->stacks.head; link; link = link->next) {
        if (((PastStack *)link->data)->digest == stack->digest) {
            g_free(link->data);
            g_queue_delete_link(&history->stacks, link);
            break;
        }
    }
    g_queue_push_head(&history->stacks, stack);
    if (history->stacks.length > REMEMBERED_STACKS)
        g_free(g_queue_pop_tail(&history->stacks));
}

static bool function_holds(const UnwoundFrame *frame, const Symbol *function, const Image *image,
                           uint64_t runtime_address)
{
    return image == frame->image &&
           runtime_address - frame->bias - function->address < function->size;
}

static bool is_recursive(const GArray *frames, const Symbol *function)
{
    const UnwoundFrame *last = &g_array_index(frames, UnwoundFrame, frames->len - 1);
    for (const UnwoundFrame *frame = (const UnwoundFrame *)frames->data; frame < last; frame++) {
        if (function_holds(last, function, frame->image, frame->address))
            return true;
    }
    return false;
}

static void append_callers(GArray *frames, const PastStack *stack, guint callee)
{
    for (guint i = callee; i-- > 0;) {
        const PastFrame *past = &stack->frames[i];
        UnwoundFrame frame = {past->image, past->bias, past->address, past->cfa, {.known = 0}};
        g_array_append_val(frames, frame);
    }
}

bool stack_history_complete(const StackHistory *history, GArray *frames)
{
    UnwoundFrame last = g_array_index(frames, UnwoundFrame, frames->len - 1);
    Binary *binary = stack_frame_binary(&last);
    const Symbol *function = binary ? binary_function_at(binary, last.address - last.bias) : NULL;
    if (!function)
        return false;
    /* Recursion folds, so there any outer call of the function serves. */
    bool any_depth = is_recursive(frames, function);
    for (const GList *link = history->stacks.head; link; link = link->next) {
        const PastStack *stack = link->data;
        for (guint i = 0; i < stack->count; i++) {
            const PastFrame *past = &stack->frames[i];
            if ((any_depth || (last.cfa != 0 && past->cfa == last.cfa)) &&
                function_holds(&last, function, past->image, past->address)) {
                append_callers(frames, stack, i);
                return true;
            }
        }
    }
    return false;
}
