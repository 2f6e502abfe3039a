/* The kernel's description of its own types (BTF), as far as the BPF program needs it. */
#pragma once

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdbool.h>

/* NULL if it has none. The caller frees them. */
struct btf *bpf_types_of_kernel(void);

/*
 * Writes the kernel's structures that have the name of one in the program. Their pointers lead
 * nowhere, and their ids are not the kernel's. libbpf searches all the types that it is given once
 * for each structure that the program reads, and a kernel has over 100,000.
 */
bool bpf_types_write_excerpt(const struct btf *kernel, const struct btf *program, int descriptor);

/*
 * libbpf would read all the types once more for a program on a tracepoint. These do its look-up:
 * the first before an object is opened, and the second once its programs are chosen.
 */
void bpf_types_take_over_tracepoints(void);
void bpf_types_find_tracepoints(const struct btf *kernel, struct bpf_object *object);

/* These take NULL for a kernel without BTF. */
bool bpf_types_have_tracepoint(const struct btf *kernel, const char *name);
bool bpf_types_have_member(const struct btf *kernel, const char *structure, const char *member);
