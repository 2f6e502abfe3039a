/* The fuzz targets. Each takes any bytes, and has only to survive them. */
#pragma once

#include "base/cursor.h"

/* Any file that `convert` reads. */
void fuzz_profile(struct cursor bytes);
/* The records of a recording, which a mutated file's checksums would keep out of reach. */
void fuzz_records(struct cursor bytes);
/* The format file of a tracepoint. */
void fuzz_tracepoint(struct cursor bytes);
/* An ELF file: its symbols, DWARF and unwind tables, and the runtimes in it. */
void fuzz_binary(struct cursor bytes);
/* An ELF file with skeleton units, and their package. */
void fuzz_split_dwarf(struct cursor bytes);
void fuzz_debug_object(struct cursor bytes);
void fuzz_cython_lines(struct cursor bytes);
/* The pages of a library in a process, taken for those of the loader. */
void fuzz_loaded_file(struct cursor bytes);
/* Instructions, their unwind tables, and a thread that is running them. */
void fuzz_unwinding(struct cursor bytes);
/* The code of one function, in each encoding. */
void fuzz_instructions(struct cursor bytes);
/* The memory of a CPython process. */
void fuzz_python(struct cursor bytes);
/* Its objects, variables and tasks, as they are read from outside. */
void fuzz_python_objects(struct cursor bytes);
/* The sampling agent's shared memory. */
void fuzz_ring(struct cursor bytes);
/* The call hooks' shared memory. */
void fuzz_calls(struct cursor bytes);
/* An agent's hello, and the reply of a .NET runtime. */
void fuzz_message(struct cursor bytes);
/* Each file of a process in /proc. */
void fuzz_proc(struct cursor bytes);
/* A function's name, mangled or printed by another tool. */
void fuzz_name(struct cursor bytes);
/* A perf map, a jitdump or a ReadyToRun assembly. */
void fuzz_generated_code(struct cursor bytes);
/* The reply and the events of a session on .NET's diagnostics socket. */
void fuzz_event_pipe(struct cursor bytes);
/* A portable PDB, and its assembly with the IL and the maps of its precompiled code. */
void fuzz_portable_pdb(struct cursor bytes);
/* The IL of a .NET method, which is rewritten. */
void fuzz_il(struct cursor bytes);
/* An ELF file with USDT notes, more arguments for one, and the name of a probe as an event. */
void fuzz_static_probes(struct cursor bytes);
/* An ELF file, for whose functions probes are planned. */
void fuzz_probe_plan(struct cursor bytes);
void fuzz_kallsyms(struct cursor bytes);
/* A file of credentials, a server's answer, and a file in the spool. Nothing is sent. */
void fuzz_push(struct cursor bytes);
/* The value of each option that has a syntax. */
void fuzz_option(struct cursor bytes);

/* The path of a file in memory that holds these bytes until the next call. */
const char *file_holding(struct cursor bytes);
/* Steps over the bytes up to eight dashes or the end. Unlike a size, those survive an insertion. */
struct cursor next_part(struct cursor *bytes);
/* The bytes up to the first NUL. The caller frees them. */
char *text_of(struct cursor bytes);

enum {
    MADE_UP_PID = 5000000 /* which no process can have */
};

struct profile;
struct sink;
/* It knows that process, which has only the vDSO, and does not look for it on this machine. */
struct resolver *made_up_resolver(struct profile *profile, struct sink *sink);
