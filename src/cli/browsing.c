#include "cli/browsing.h"

#include "cli/command.h"
#include "ui/browser/terminal.h"

bool may_browse(void)
{
    struct error reason;
    bool usable = terminal_is_usable(&reason);
    if (*reason.cause)
        print_warning(reason.cause);
    return usable;
}
