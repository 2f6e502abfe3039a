/* The fuzz targets. Each takes any bytes, and has only to survive them. */
#pragma once

#include "base/cursor.h"

/* Any file that `convert` reads. */
void fuzz_profile(struct cursor bytes);
/* The records of a recording, which a mutated file's checksums would keep out of reach. */
void fuzz_records(struct cursor bytes);
/* An ELF file: its symbols, DWARF and unwind tables, and the inference of rules from its code. */
void fuzz_binary(struct cursor bytes);
/* The sampling agent's shared memory. */
void fuzz_ring(struct cursor bytes);
/* The call hooks' shared memory. */
void fuzz_calls(struct cursor bytes);
/* A function's name, mangled or printed by another tool, or a line of /proc/PID/maps. */
void fuzz_name(struct cursor bytes);
/* A perf map, a jitdump or a ReadyToRun assembly. */
void fuzz_generated_code(struct cursor bytes);
void fuzz_kallsyms(struct cursor bytes);

/* The path of a file in memory that holds these bytes until the next call. */
const char *file_holding(struct cursor bytes);
