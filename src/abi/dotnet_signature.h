/*
 * The parameters of a .NET method, in one spelling whichever way they were learnt: from a jitdump,
 * from EventPipe, or from an assembly's metadata. The CoreCLR profiler has it too, so it uses
 * nothing but the C library's string functions.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Reduces a list that the runtime has printed, from its "(" on. The result is cut to fit.
 *
 *   (class [System.Collections]System.Collections.Generic.List`1<int32>,uint8[])  (List<int>,
 * byte[])
 */
void dotnet_signature_reduce(char *text, size_t room, const char *printed);

/* Writes "Namespace.Type" for a TypeDef or TypeRef token. A nested type has just its own name. */
typedef void dotnet_type_namer(void *context, uint32_t token, char *text, size_t room);

/* Prints a method's signature (ECMA-335, II.23.2.1) as input for dotnet_signature_reduce(). */
void dotnet_signature_print(char *text, size_t room, const uint8_t *signature, size_t size,
                            dotnet_type_namer *namer, void *context);
