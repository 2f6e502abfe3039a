/*
 * Reads a word through a pointer that is almost surely valid, for a hundredth of the cost of the
 * memory reader. The kernel is asked about each page only once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool is_peekable(uintptr_t address);
/* 0 if it is not mapped, or not aligned. It changes errno. */
uintptr_t peek(uintptr_t address);
/* Pages are about to be unmapped. */
void peek_forget(uintptr_t start, uintptr_t end);
