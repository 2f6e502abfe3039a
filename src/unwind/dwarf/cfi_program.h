/* Runs the call frame instructions of an entry. */
#pragma once

#include "unwind/dwarf/cfi_section.h"
#include "unwind/rules.h"

/* The rules in force at `address`. False if the instructions are malformed. */
bool cfi_program_run(const struct cfi_entry *entry, uint64_t address, struct rule_set *rules);
