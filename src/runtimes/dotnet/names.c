#include "runtimes/dotnet/names.h"

#include "abi/dotnet_name.h"
#include "abi/dotnet_signature.h"

void dotnet_readable_name(struct buffer *name, const char *type, const char *method)
{
    char text[DOTNET_NAME_MAX];
    dotnet_name_write(text, sizeof text, type, method);
    buffer_add_string(name, text);
}

void dotnet_distinguish(struct buffer *signature, struct buffer *variant, const char *type,
                        const char *method, const char *parameters)
{
    char text[DOTNET_NAME_MAX];
    bool is_body = dotnet_variant_write(text, sizeof text, type, method);
    buffer_add_string(variant, text);
    dotnet_signature_reduce(text, sizeof text, is_body ? "" : parameters);
    buffer_add_string(signature, text);
}
