# DWARF that is valid, and that no usual compiler writes, before the one entry that matters.
        .text
        .globl main
        .type main, @function
main:   nop
.Lcall: xor %eax, %eax
        ret
.Lend:  .size main, . - main

        .section .debug_abbrev, "", @progbits
.Labbreviations:
        .uleb128 1, 0x11, 1, 0x11, 0x01, 0x12, 0x01, 0, 0              # a unit
        .uleb128 2, 0x2e, 1, 0x03, 0x08, 0x11, 0x01, 0x12, 0x01, 0, 0  # a function
        .uleb128 3, 0x1d, 0, 0x03, 0x08, 0x11, 0x01, 0x12, 0x01, 0, 0  # an inlined call
        .uleb128 4, 0x34, 0, 0x1c, 0x16, 0x3b, 0x0b, 0, 0              # a variable with DW_FORM_indirect
        # A variable with seven values of no fixed size, whose code has the low byte of another
        .uleb128 0x103, 0x34, 0, 0x03, 0x08, 0x3a, 0x0f, 0x3b, 0x0f, 0x39, 0x0f, 0x1c, 0x0a
        .uleb128 0x02, 0x18, 0x6e, 0x08, 0, 0
        .uleb128 5, 0x13, 1, 0x01, 0x15, 0, 0                          # a type, with a sibling as LEB128
        .byte 0

        .section .debug_info, "", @progbits
.Lunit: .long .Lunit_end - . - 4
        .short 4
        .long .Labbreviations
        .byte 8
        .byte 1
        .quad main, .Lend
        .byte 2
        .string "main"
        .quad main, .Lend
        .byte 4, 0x0b, 7, 1           # DW_FORM_data1
        .byte 4, 0x06, 7, 0, 0, 0, 1  # DW_FORM_data4
        .rept 2
        .uleb128 0x103
        .string "many"
        .uleb128 1, 300, 70000
        .byte 2, 0, 0, 1, 0x96
        .string "_many"
        .endr
        .byte 5
        .uleb128 .Lsibling - .Lunit
        .byte 4, 0x0b, 7, 1, 0
.Lsibling:
        .byte 3
        .string "inlined"
        .quad .Lcall, .Lend
        .byte 0, 0
.Lunit_end:

        .section .note.GNU-stack, "", @progbits
