/* What `stackwell doctor` has found out, and its two printed forms. */
#pragma once

#include "analysis/totals.h"
#include "base/buffer.h"
#include "base/error.h"
#include "sources/sampler.h"

/* Owns all its text but the name. */
struct finding {
    const char *name;
    bool works;
    char *summary;        /* what it gives, or why it does not work */
    remark_list notes;    /* limits and advice, as sentences */
    remark_list commands; /* any one of them unlocks it */
};

enum feature {
    FEATURE_PYTHON,
    FEATURE_WALL,
    FEATURE_DUMP,
    FEATURE_ATTACH,
    FEATURE_MACHINE,
    FEATURE_TRACEPOINTS,
    FEATURE_COUNTERS,
    FEATURE_COUNT
};

struct findings {
    struct finding samplers[SAMPLER_KIND_COUNT];
    struct finding features[FEATURE_COUNT];
    const char *python_choice, *native_choice; /* of `record`; NULL for none that works */
};

void findings_free(struct findings *findings);

/* Takes the cause as the summary, and the remedy as a note. */
void finding_fail(struct finding *finding, const struct error *error);

void findings_add_text(struct buffer *text, const struct findings *findings);
void findings_add_json(struct buffer *out, const struct findings *findings);
