"""Makes the first inputs for the reader and the rewriter of IL."""

import struct


def il(_):
    def tiny(text):
        code = bytes.fromhex(text)
        return bytes([len(code) << 2 | 2]) + code

    yield tiny("02 2d02 16 2a 02 17 59 fe14 2801000006 2a")  # a branch, and a tail call
    yield tiny("02 4502000000 00000000 02000000 16 2a 02 fe160100001b 6f0200000a 2a")  # a switch
    yield tiny("2701000006")  # jmp
    # A filter and its handler, with each size of clause.
    code = bytes.fromhex("00 de07 26 17 fe11 26 de00 2a 00")
    header = struct.pack("<HHII", 0x301B, 8, len(code) - 1, 0x11000001)
    yield header + code + struct.pack("<BB2xHHBHBI", 0x01, 16, 1, 0, 3, 7, 3, 3)
    yield header + code + struct.pack("<7I", 28 << 8 | 0x41, 1, 0, 3, 7, 3, 3)
    yield bytes.fromhex("30 01 01 1f05 10 15 11 08 02 1e00 1d0e 08")  # a method's signature
    yield bytes.fromhex("00 02 04 55 02 0c 30 00 02 02 0e 02 00")  # a table of inlining
