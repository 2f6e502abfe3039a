#include "ui/report/wait_report.h"

#include "analysis/costs/wait_costs.h"
#include "base/system.h"
#include "base/text.h"
#include "io/json.h"
#include "profile/level.h"
#include "ui/fields.h"
#include "ui/report/amounts.h"

void describe_states(struct buffer *text, const struct totals *totals)
{
    CLEANUP(wait_costs_free) struct wait_costs costs = wait_costs(totals);
    const char *separator = "";
    for (enum wait wait = 0; costs.sites.count && wait < WAIT_COUNT; wait++) {
        if (!costs.by_wait[wait])
            continue;
        buffer_printf(text, "%s%s %.1f%%", separator, wait_title(wait),
                      percent_of(costs.by_wait[wait], totals->event->measures.weight));
        separator = ", ";
    }
}

static const char *module_of(const struct profile *profile, const struct function *function)
{
    return base_name(function_origin(profile, function));
}

void wait_report_add_table(struct buffer *out, const struct totals *totals, size_t row_limit)
{
    CLEANUP(wait_costs_free) struct wait_costs costs = wait_costs(totals);
    if (!costs.sites.count)
        return;
    int width = amount_width(totals);
    int title_width = (int)strlen(wait_title(WAIT_PAGE_FAULT));
    buffer_add_byte(out, '\n');
    add_amount_title(out, "Waited", width);
    buffer_printf(out, "%-*s  In\n", title_width, "For");
    for (size_t i = 0; i < min_u64(costs.sites.count, row_limit); i++) {
        const struct wait_site *site = &costs.sites.items[i];
        const struct function *function = &totals->profile->functions.items[site->function];
        const char *module = site->function ? module_of(totals->profile, function) : "";
        AUTO_FREE char *name = *module ? format_string("%s (%s)", function->name, module)
                                       : copy_string(site->function ? function->name : "-");
        add_amount(out, totals, site->weight, width);
        buffer_printf(out, "%-*s  ", title_width, wait_title(site->wait));
        add_printable_line(out, name);
    }
}

void wait_report_add_json(struct json *json, const struct totals *totals)
{
    CLEANUP(wait_costs_free) struct wait_costs costs = wait_costs(totals);
    if (!costs.sites.count)
        return;
    json_rows(json, "states");
    for (enum wait wait = 0; wait < WAIT_COUNT; wait++) {
        json_object(json, NULL);
        json_text(json, "state", wait_keyword(wait));
        json_number(json, "total", costs.by_wait[wait]);
        json_end(json);
    }
    json_end(json);
    json_rows(json, "waits");
    vector_for_each (site, &costs.sites) {
        const struct function *function = &totals->profile->functions.items[site->function];
        json_object(json, NULL);
        json_text(json, "state", wait_keyword(site->wait));
        json_text(json, "name", site->function ? function->name : NULL);
        json_text(json, "module", site->function ? module_of(totals->profile, function) : NULL);
        json_number(json, "total", site->weight);
        json_end(json);
    }
    json_end(json);
}
