/* The functions of one binary, from its symbols and its prologues, each explored when needed. */
#pragma once

#include "unwind/arm/function_map.h"

#include <libelf.h>

/* Borrows the file, and reads it on first use. */
struct code_survey *code_survey_new(Elf *elf);
void code_survey_free(struct code_survey *survey);

/* Of 32-bit ARM: a sampled address does not tell by itself whether it is in Thumb code. */
uint64_t code_survey_with_thumb_bit(struct code_survey *survey, struct cursor code,
                                    uint64_t address);

/* Finds the function around the place, and asks it. */
enum coverage code_survey_rules(const struct code_place *place, enum adoption adoption,
                                struct rule_set *rules);
