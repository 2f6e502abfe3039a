/* The variables of a whole stack, ready to be shown beside its frames. */
#pragma once

#include "runtimes/python/remote/variables.h"

struct frame_locals {
    struct location location;
    python_variable_list variables;
};

typedef VECTOR(struct frame_locals) stack_locals; /* innermost first */

void stack_locals_free(stack_locals *locals);

/* Appends those of frames that the namer has identified. */
void stack_locals_add(stack_locals *locals, struct python_objects *objects,
                      struct frame_namer *namer, struct profile *profile,
                      const python_frame_list *frames);
/* Appends those of a thread, which has to stand still. */
void stack_locals_add_thread(stack_locals *locals, struct python_objects *objects,
                             struct frame_namer *namer, struct profile *profile, uint64_t state);

/* Those of the next frame from `*position` on that stands at this line; or NULL. */
const python_variable_list *stack_locals_next(const stack_locals *locals, size_t *position,
                                              function_id function, uint32_t line);
