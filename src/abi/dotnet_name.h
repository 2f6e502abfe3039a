/*
 * Turns the names that the C# compiler and the runtime give to methods into those of the source.
 * The CoreCLR profiler has it too, so it uses nothing but the C library's string functions.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    DOTNET_NAME_MAX = 1024 /* with its NUL; a longer name is cut */
};

/*
 * Writes "Namespace.Type.Method", cut to fit. `type` is as reflection writes it, with "+" before a
 * nested type. Type arguments are left out, so all instantiations have one name.
 *
 *   Shop.Cart`1[System.Int32]    Add                    Shop.Cart.Add
 *   Shop.Cart+<SaveAsync>d__3    MoveNext               Shop.Cart.SaveAsync
 *   Shop.Cart+<>c                <Total>b__4_1          Shop.Cart.Total.lambda#1
 *   Shop.Cart                    <Total>g__Round|4_0    Shop.Cart.Total.Round
 */
void dotnet_name_write(char *text, size_t room, const char *type, const char *method);

/*
 * Writes what the name above leaves out, as a `variant` of `struct function`: " (Cart`1)", or ""
 * if that is nothing. True for the body of an async method or an iterator, which has no parameters.
 */
bool dotnet_variant_write(char *text, size_t room, const char *type, const char *method);
