#!/bin/sh
# Prints the manual page: manual.sh PROGRAM TEMPLATE
# The template's line @COMMANDS@ becomes the help of each command, so the two cannot drift apart.
set -eu
program=$1

# Turns a command's --help into roff.
# shellcheck disable=SC2016 # the backquotes are those of the help
help_to_roff() {
    sed 's/\\/\\e/g; s/-/\\-/g; s/'"'"'/\\(aq/g; s/`\([^`]*\)`/\\fB\1\\fP/g' | awk '
        function verbatim(on) {
            if (on != is_verbatim) print on ? ".RS\n.nf" : ".fi\n.RE"
            is_verbatim = on
        }
        /^$/ { verbatim(0); print ".PP"; in_option = 0; next }
        /^Usage: / { print ".nf"; is_usage = 1 }
        is_usage && /^(Usage:|      ) / { print "\\fB" substr($0, 8) "\\fP"; next }
        /^[A-Z][^.]*:$/ { print ".B " $0; in_option = 0; next }
        /^  \\-/ && match(substr($0, 3), /  +/) {
            verbatim(0)
            print ".TP\n\\fB" substr($0, 3, RSTART - 1) "\\fP\n\\&" substr($0, RSTART + RLENGTH + 2)
            in_option = 1
            next
        }
        /^  \\-/ { verbatim(0); print ".TP\n\\fB" substr($0, 3) "\\fP"; in_option = 1; next }
        in_option && /^    / { sub(/^ +/, ""); print "\\&" $0; next }
        /^  / { if (in_option) print ".PP"; in_option = 0; verbatim(1); print "\\&" substr($0, 3); next }
        { if (is_usage) print ".fi"; is_usage = 0; verbatim(0); print "\\&" $0 }
        END { verbatim(0) }'
}

sed "/^@COMMANDS@$/,\$d; s/@VERSION@/$("$program" --version)/" "$2"
for command in $("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
    echo ".SS $command"
    "$program" "$command" --help | help_to_roff
done
sed '1,/^@COMMANDS@$/d' "$2"
