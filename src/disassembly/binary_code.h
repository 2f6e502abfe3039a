/* The functions of one binary as instructions. One thread uses it at a time. */
#pragma once

#include "profile/kept_code.h"
#include "symbols/symbols.h"

struct binary_code;

/* Retains the binary. */
struct binary_code *binary_code_new(struct binary *binary);
void binary_code_free(struct binary_code *code);
struct symbols *binary_code_symbols(const struct binary_code *code);

/* The address of the cause (see instructions.h) of a timer's sample, or else that of the sample. */
uint64_t binary_code_cause(struct binary_code *code, uint64_t address);

/* Where the function around an address starts, or 0. */
uint64_t binary_code_start(struct binary_code *code, uint64_t address);
/*
 * Fills an empty draft with the function around an address. False if neither a symbol nor an unwind
 * entry bounds it, if it is larger than `size_max`, or if the file has changed.
 */
bool binary_code_read(struct binary_code *code, uint64_t address, uint64_t size_max,
                      struct code_draft *draft);
