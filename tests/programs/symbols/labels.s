# Symbols with and without sizes, aliases and an IFUNC. The tests count on 16 bytes for each part.
        .macro function name, size
        .type \name, @function
\name:
        .ifnb \size
        .size \name, \size
        .endif
        .endm

        .text
        .globl sized, unsized, __internal_work, chosen, outer
        .weak work

        function sized, 16
        .fill 8, 1, 0x90
inner_label:
        .fill 8, 1, 0x90
        .fill 16, 1, 0xcc               # belongs to no function

        function unsized
        .fill 32, 1, 0x90

        function local, 16
        .fill 16, 1, 0x90

        function __GI___internal_work, 16
        function __internal_work, 16
        function work, 16
        .fill 16, 1, 0x90

        function outer, 48
        .fill 16, 1, 0x90
        function nested, 16
        .fill 32, 1, 0x90

        .type chosen, @gnu_indirect_function
chosen:
        .fill 32, 1, 0x90

        .section .note.GNU-stack, "", @progbits
