/*
 * Names for the kernel that a recording was made under, from a kallsyms listing of the same
 * build. Each boot moves the kernel as a whole, which is made up for, and each module on its own,
 * which is not.
 */
#pragma once

#include "formats/format.h"
#include "formats/perf_data/metadata.h"
#include "resolve/recorded_machine.h"
#include "symbols/kernel/address_lookup.h"

struct recorded_module {
    uint64_t start, end;
    const char *name; /* as in kallsyms: "[ext4]" */
};

enum kernel_fault {
    KERNEL_SOUND,
    KERNEL_NOT_IDENTIFIED, /* the recording has no build id for it */
    KERNEL_NOT_FOUND,
    KERNEL_LISTING_UNFIT, /* the one that the user gave */
    KERNEL_MODULE_MOVED,
};

struct recorded_kernel {
    struct recorded_machine machine;
    enum kernel_fault fault; /* why an address got no name */

    const struct metadata *metadata;
    const struct reader_options *options;
    const char *input_path; /* or NULL */
    const char *build_id;   /* from its mapping, or NULL */
    const char *reference;  /* the name of a symbol, such as "_text", or NULL */
    uint64_t reference_address;
    uint64_t text_size; /* from there */
    VECTOR(struct recorded_module) modules;

    bool has_searched;
    /* If it is the running kernel, this stands in for the listing until it fails to answer. */
    struct address_lookup *lookup;
    struct kallsyms listing;
    uint64_t slide;           /* an address in the recording, less the same in the listing */
    struct map module_starts; /* in the listing, by interned name */
    struct string_pool strings;
};

/* For `machine`. Zeroed and with that, the metadata and the options set, a kernel is ready. */
struct kernel_symbol recorded_kernel_name(struct recorded_machine *machine, uint64_t address);
void recorded_kernel_free(struct recorded_kernel *kernel);

/* Takes note of a mapping of the kernel or of a module. */
void recorded_kernel_map(struct recorded_kernel *kernel, const struct memory_mapping *mapping);
