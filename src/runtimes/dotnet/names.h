/* Turns the names that the C# compiler and the runtime give to methods into those of the source. */
#pragma once

#include "base/buffer.h"

/*
 * Adds "Namespace.Type.Method" to `name`. `type` is as reflection writes it, with "+" before a
 * nested type. Type arguments are left out, so all instantiations have one name.
 *
 *   Shop.Cart`1[System.Int32]    Add                    Shop.Cart.Add
 *   Shop.Cart+<SaveAsync>d__3    MoveNext               Shop.Cart.SaveAsync
 *   Shop.Cart+<>c                <Total>b__4_1          Shop.Cart.Total.lambda#1
 *   Shop.Cart                    <Total>g__Round|4_0    Shop.Cart.Total.Round
 */
void dotnet_readable_name(struct buffer *name, const char *type, const char *method);
