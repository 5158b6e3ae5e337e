#include "resolve/frameworks/xla_graph_order.h"

#include "base/text.h"
#include "resolve/frameworks/xla_titles.h"

/* A kernel is named after an instruction, but equal instructions share one: "fusion.200" may launch
 * "fusion_201". A custom call launches a library's kernel, which may have any name. */
static bool may_launch(const char *thunk, const char *symbol)
{
    char *instruction = xla_instruction_name(thunk);
    size_t stem = strcspn(instruction, ".");
    bool fits = text_starts_with(instruction, "custom-call") ||
                (stem && strncmp(instruction, symbol, stem) == 0 &&
                 !symbol[stem + strspn(symbol + stem, "_0123456789")]);
    free(instruction);
    return fits;
}

const char *xla_graph_order_next(struct xla_graph_order *order, const char *symbol,
                                 const struct activity *activity)
{
    if (order->position && activity->correlation != order->correlation) {
        order->matched = true;
        order->failed |= order->position != order->thunks.count;
        order->position = 0;
    }
    size_t at = order->position++;
    order->correlation = activity->correlation;
    order->failed |= at >= order->thunks.count || activity->start_ns < order->last_start_ns;
    order->last_start_ns = activity->start_ns;
    if (order->failed)
        return NULL;
    if (!order->matched)
        VEC_PUSH(&order->symbols, symbol);
    order->failed = order->matched ? symbol != order->symbols.items[at]
                                   : !may_launch(order->thunks.items[at], symbol);
    return order->matched && !order->failed ? order->thunks.items[at] : NULL;
}

void xla_graph_order_free(struct xla_graph_order *order)
{
    VEC_FREE(&order->thunks);
    VEC_FREE(&order->symbols);
}
