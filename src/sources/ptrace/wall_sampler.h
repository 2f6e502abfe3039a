/*
 * Adds waiting time to a sampler that sees only threads that run, by putting an observer beside it.
 */
#pragma once

#include "sources/sampler.h"

/* Takes `inner`, and closes it on failure. The result goes by the same name. */
struct sampler *wall_sampler_around(struct sampler *inner, const struct sampling *sampling,
                                    struct error *error);
