"""Prints a trace as Babeltrace 2 reads it. Only the distribution's Python can import bt2."""

import json
import sys

import bt2


def value_of(field):
    if isinstance(field, bt2._ArrayFieldConst):
        return [value_of(item) for item in field]
    return str(field) if isinstance(field, bt2._StringFieldConst) else int(field)


def type_of(kind):
    if isinstance(kind, bt2._ArrayFieldClassConst):
        return f"{type_of(kind.element_field_class)}[{getattr(kind, 'length', '')}]"
    if isinstance(kind, bt2._StringFieldClassConst):
        return "string"
    sign = "s" if isinstance(kind, bt2._SignedIntegerFieldClassConst) else "u"
    return f"{sign}{kind.field_value_range}{'x' if kind.preferred_display_base == 16 else ''}"


def main():
    trace = {"events": [], "losses": [], "types": {}, "environment": {}}
    for message in bt2.TraceCollectionMessageIterator(sys.argv[1]):
        if isinstance(message, bt2._StreamBeginningMessageConst):
            entries = message.stream.trace.environment.items()
            trace["environment"] = {key: str(value) for key, value in entries}
        elif isinstance(message, bt2._DiscardedEventsMessageConst):
            trace["losses"].append(
                [message.end_default_clock_snapshot.ns_from_origin, message.count]
            )
        elif isinstance(message, bt2._EventMessageConst):
            event = message.event
            fields = event.payload_field
            context = event.packet.context_field or {}
            if event.name not in trace["types"]:
                trace["types"][event.name] = {key: type_of(fields[key].cls) for key in fields}
            trace["events"].append(
                {
                    "name": event.name,
                    "time": message.default_clock_snapshot.ns_from_origin,
                    "cpu": int(context["cpu_id"]) if "cpu_id" in context else None,
                    "fields": {key: value_of(fields[key]) for key in fields},
                }
            )
    print(json.dumps(trace))


main()
