#include "runtimes/dotnet/names.h"

#include "abi/dotnet_name.h"

void dotnet_readable_name(struct buffer *name, const char *type, const char *method)
{
    char text[DOTNET_NAME_MAX];
    dotnet_name_write(text, sizeof text, type, method);
    buffer_add_string(name, text);
}
