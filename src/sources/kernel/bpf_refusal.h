/* Explains why the kernel refused BPF or our program, and what would unlock it. */
#pragma once

#include "base/error.h"

struct bpf_object;

/* Call it before each load. It keeps what libbpf passes on from the verifier. */
void bpf_listen_to_verifier(void);
/* With STACKWELL_DEBUG, it then prints how near each program comes to its limits. */
void bpf_ask_for_verifier_figures(struct bpf_object *object);

/* These take the cause from errno, and return false. */
bool fail_bpf_not_permitted(struct error *error);
bool fail_bpf_load(unsigned clang_version, struct error *error);
