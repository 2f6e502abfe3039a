/*
 * The parameters of a .NET method, in one spelling whichever way they were learnt: from a jitdump,
 * from EventPipe, or from an assembly's metadata. The CoreCLR profiler has it too, so it uses
 * nothing but the C library's string functions.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The kinds of types in a signature (ECMA-335, II.23.1.16) that have more after them. */
enum {
    TYPE_POINTER = 0x0f,
    TYPE_REFERENCE = 0x10,
    TYPE_STRUCT = 0x11,
    TYPE_CLASS = 0x12,
    TYPE_VARIABLE = 0x13,
    TYPE_ARRAY = 0x14,
    TYPE_INSTANTIATION = 0x15,
    TYPE_FUNCTION = 0x1b,
    TYPE_VECTOR = 0x1d,
    TYPE_METHOD_VARIABLE = 0x1e,
    TYPE_REQUIRED_MODIFIER = 0x1f,
    TYPE_OPTIONAL_MODIFIER = 0x20,
};

/*
 * Reduces a list that the runtime has printed, from its "(" on. The result is cut to fit.
 *
 *   (class [mscorlib]System.Collections.Generic.List`1<int32>,uint8[])  ->  (List<int>, byte[])
 */
void dotnet_signature_reduce(char *text, size_t room, const char *printed);

/* Writes "Namespace.Type" for a TypeDef or TypeRef token. A nested type has just its own name. */
typedef void dotnet_type_namer(void *context, uint32_t token, char *text, size_t room);

/* Prints a method's signature (ECMA-335, II.23.2.1) as input for dotnet_signature_reduce(). */
void dotnet_signature_print(char *text, size_t room, const uint8_t *signature, size_t size,
                            dotnet_type_namer *namer, void *context);

/* A signature, or a part of one. */
struct dotnet_blob {
    const uint8_t *bytes;
    uint32_t size;
};

/* The type that a method returns, without its modifiers. It is empty if that cannot be read. */
struct dotnet_blob dotnet_signature_result(struct dotnet_blob method);
/* The number of a method's local variables. It leaves just their types in `locals`. */
uint32_t dotnet_signature_locals(struct dotnet_blob *locals);
/* The token of the type that a TypeSpec instantiates, or 0. */
uint32_t dotnet_signature_generic_type(struct dotnet_blob type);
