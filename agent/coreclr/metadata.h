/*
 * The metadata of a module, through the runtime's IMetaDataImport2.
 *
 * Once the runtime has handed out a module's own metadata, it reads that more slowly for good. So
 * metadata_open() makes a separate reader over the same bytes.
 */
#pragma once

#include "abi/dotnet_signature.h"
#include "coreclr/runtime.h"

/* NULL on failure. The caller releases it with com_release(). */
struct com_object *metadata_open(clr_module module);
/* The module's own, which is the quicker to get. */
struct com_object *metadata_open_own(clr_module module);

/* What kind of code a method has. */
enum method_code {
    CODE_OF_NO_METHOD, /* the row is past the last */
    CODE_ABSENT,       /* it is abstract, or a delegate's */
    CODE_IN_IL,
    CODE_NOT_IN_IL,
};

struct method_facts {
    enum method_code code;
    bool may_be_inlined;
    struct dotnet_blob signature;
};

struct method_facts metadata_method_facts(struct com_object *metadata, uint32_t row);
/* Whether the compiler may put instructions of its own in the place of a call. */
bool metadata_is_intrinsic(struct com_object *metadata, uint32_t row);

struct method_names {
    char type[RUNTIME_TEXT_MAX]; /* as reflection writes it: "Shop.Cart`1+Line" */
    char method[RUNTIME_TEXT_MAX];
};

/* Of a method of the module, or of one in another that a call names. */
bool metadata_method_names(struct com_object *metadata, token method, struct method_names *names);
/* See dotnet_signature_print(). */
void metadata_parameters(struct com_object *metadata, uint32_t row, char *text, size_t room);
/* The type that has the body of an async method or an iterator, or "". */
void metadata_state_machine(struct com_object *metadata, uint32_t row, char name[RUNTIME_TEXT_MAX]);
/* The row of the method that a call names, or 0 if it is not one of this module. */
uint32_t metadata_callee(struct com_object *metadata, token callee);
/* Its bytes are NULL if there is no such signature. */
struct dotnet_blob metadata_signature(struct com_object *metadata, token signature);

/* These two change the module. */

/* Gives its token, or 0. */
token metadata_add_signature(clr_module module, struct dotnet_blob signature);
/* As [MethodImpl(MethodImplOptions.NoInlining)] does. */
void metadata_mark_no_inlining(struct definition definition);
