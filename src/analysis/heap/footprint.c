#include "analysis/heap/footprint.h"

enum {
    SPANS_MAX = 2000
};

static void add_span(struct footprint_curve *curve, struct footprint_span span)
{
    struct footprint_span *last = curve->spans.count ? vector_last(&curve->spans) : NULL;
    if (!last || last->last.time >> curve->shift != span.last.time >> curve->shift)
        vector_push(&curve->spans, span);
    else if (span.height > last->height)
        *last = span;
    else
        last->last = span.last;
}

void footprint_curve_add(struct footprint_curve *curve, struct footprint moment, double height)
{
    add_span(curve, (struct footprint_span){moment, moment, height});
    while (curve->spans.count > SPANS_MAX) {
        size_t count = curve->spans.count;
        curve->shift++;
        curve->spans.count = 0;
        for (size_t i = 0; i < count; i++)
            add_span(curve, curve->spans.items[i]);
    }
}

void heap_summary_free(struct heap_summary *summary)
{
    vector_free(&summary->curve.spans);
    vector_free(&summary->errors);
}
