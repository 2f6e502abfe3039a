/* The files that a target has mapped, or that a command is going to map. */
#pragma once

#include "process/mapped_file.h"
#include "sources/source.h"

struct target_file {
    struct mapped_file mapped;
    int32_t pid;
    bool is_program;
};

typedef VECTOR(struct target_file) target_file_list;

/* For a command: its program, the one that a wrapper such as env runs, and their libraries. */
target_file_list target_files_of(const struct source_request *request);
/* False if there is no ELF file at this path of ours. */
bool target_files_add_path(target_file_list *files, const char *path, int32_t pid);
void target_files_free(target_file_list *files);

/* Such as the C library, which other programs are sure to use too. */
bool is_system_library(const struct binary *binary);
