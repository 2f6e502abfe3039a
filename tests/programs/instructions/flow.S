/* Each "at: X" names an instruction, and "of: Y" the one that a timer's sample there belongs to. */
        .intel_syntax noprefix
        .text
        .globl  flow, helper, cases
        .type   flow, @function
flow:
        xor     edx, edx                        /* at: entry      of: entry */
        div     esi                             /* at: divide     of: entry */
        mov     ecx, edx                        /* at: copy       of: divide */
        add     ecx, 1                          /* at: past_copy  of: divide */
.Lloop:
        imul    eax, ecx                        /* at: loop_head  of: loop_head */
        sub     ecx, 1                          /* at: count      of: loop_head */
        jne     .Lloop                          /* at: back       of: count */
        rep stosb                               /* at: repeat     of: repeat */
        call    helper                          /* at: call       of: repeat */
        test    eax, eax                        /* at: returned   of: call */
        js      .Lonly                          /* at: leave      of: returned */
        call    puts@PLT                        /* at: stub       of: leave */
        call    [rip + abort@GOTPCREL]          /* at: slot       of: stub */
        ret                                     /* at: return     of: slot */
        nop
.Lonly:
        neg     eax                             /* at: only_way   of: leave */
        ret
        .size   flow, . - flow

        .type   cases, @function
cases:
        lea     rdx, [rip + .Ltable]
        movsxd  rax, dword ptr [rdx + 4 * rdi]
        add     rax, rdx
        jmp     rax
.Lfirst:
        inc     esi                             /* at: first      of: first */
        shl     esi, 1                          /* at: in_first   of: first */
.Lsecond:
        dec     esi                             /* at: fallen_to  of: fallen_to */
        ret
        .size   cases, . - cases

        .hidden helper
        .type   helper, @function
helper:
        ret
        .size   helper, . - helper

        .section .rodata
.Ltable:
        .long   .Lfirst - .Ltable, .Lsecond - .Ltable
        .section .note.GNU-stack, "", @progbits
