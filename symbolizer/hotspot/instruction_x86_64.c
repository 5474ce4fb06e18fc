#include "symbolizer/hotspot/instruction_x86_64.h"

/* What follows each opcode, sixteen to a line:
 *   .  nothing          m  ModRM            p  it is a prefix     x  it is invalid
 *   b  8 bits           B  ModRM, 8 bits    w  16 bits            e  24 bits
 *   z  16 or 32 bits    Z  ModRM, the same  d  32 bits            o  64 bits
 *   q  16, 32 or 64     t  as m, but B for `test`                 T  as m, but Z for `test`
 *   v  it starts a VEX or EVEX instruction                        2  a second opcode byte */
static const char ONE_BYTE_SHAPES[] = "mmmmbzxxmmmmbzx2"
                                      "mmmmbzxxmmmmbzxx"
                                      "mmmmbzpxmmmmbzpx"
                                      "mmmmbzpxmmmmbzpx"
                                      "pppppppppppppppp"
                                      "................"
                                      "xxvmppppzZbB...."
                                      "bbbbbbbbbbbbbbbb"
                                      "BZxBmmmmmmmmmmmm"
                                      "..........x....."
                                      "oooo....bz......"
                                      "bbbbbbbbqqqqqqqq"
                                      "BBw.vvBZe.w..bx."
                                      "mmmmxxx.mmmmmmmm"
                                      "bbbbbbbbddxb...."
                                      "p.pp..tT......mm";

static const char TWO_BYTE_SHAPES[] = "mmmmx.....x.xm.x"
                                      "mmmmmmmmmmmmmmmm"
                                      "mmmmxxxxmmmmmmmm"
                                      "......x.2x2xxxxx"
                                      "mmmmmmmmmmmmmmmm"
                                      "mmmmmmmmmmmmmmmm"
                                      "mmmmmmmmmmmmmmmm"
                                      "BBBBmmm.mmmmmmmm"
                                      "dddddddddddddddd"
                                      "mmmmmmmmmmmmmmmm"
                                      "...mBmxx...mBmmm"
                                      "mmmmmmmmmmBmmmmm"
                                      "mmBmBBBm........"
                                      "mmmmmmmmmmmmmmmm"
                                      "mmmmmmmmmmmmmmmm"
                                      "mmmmmmmmmmmmmmmx";

static const uint8_t REGISTERS_BY_ENCODING[] = {
    REGISTER_RAX, REGISTER_RCX, REGISTER_RDX, REGISTER_RBX, REGISTER_RSP, REGISTER_RBP,
    REGISTER_RSI, REGISTER_RDI, REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11,
    REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
};

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { MAP_0F = 1, MAP_0F38 = 2, MAP_0F3A = 3 };

static uint8_t register_of(unsigned bits, bool extended)
{
    return REGISTERS_BY_ENCODING[(bits & 7) + (extended ? 8 : 0)];
}

static int64_t read_signed(struct cursor *cursor, size_t size)
{
    unsigned unused_bits = 64 - 8 * size;
    return size ? (int64_t)(cursor_little_endian(cursor, size) << unused_bits) >> unused_bits : 0;
}

static char shape_in_map(unsigned map, uint8_t opcode)
{
    if (map == MAP_0F)
        return TWO_BYTE_SHAPES[opcode];
    return map == MAP_0F3A ? 'B' : 'm';
}

/* Reads the rest of an opcode that starts with `first`, and returns its shape. */
static char read_opcode(struct cursor *cursor, uint8_t first, uint8_t *rex, struct instruction *out)
{
    char shape = ONE_BYTE_SHAPES[first];
    out->opcode = first;
    if (shape == '2') {
        uint8_t second = cursor_u8(cursor);
        out->opcode = OPCODE_0F + second;
        if (TWO_BYTE_SHAPES[second] != '2')
            return TWO_BYTE_SHAPES[second];
        out->opcode = OPCODE_OTHER_MAP;
        return shape_in_map(second == 0x38 ? MAP_0F38 : MAP_0F3A, cursor_u8(cursor));
    }
    if (shape != 'v')
        return shape;

    bool short_form = first == 0xc5;
    uint8_t payload = cursor_u8(cursor);
    cursor_bytes(cursor, short_form ? 0 : first == 0xc4 ? 1 : 2);
    *rex = short_form ? 0 : (uint8_t)~payload >> 5;
    out->opcode = OPCODE_OTHER_MAP;
    return shape_in_map(short_form ? MAP_0F : payload & 7, cursor_u8(cursor));
}

static void read_operands(struct cursor *cursor, uint8_t rex, struct instruction *out)
{
    uint8_t modrm = cursor_u8(cursor);
    unsigned mode = modrm >> 6, base = modrm & 7;
    out->extension = (modrm >> 3) & 7;
    out->reg = register_of(out->extension, rex & REX_R);
    out->in_memory = mode != 3;
    if (out->in_memory && base == 4) {
        uint8_t sib = cursor_u8(cursor);
        out->indexed = register_of(sib >> 3, rex & REX_X) != REGISTER_RSP;
        base = sib & 7;
    }
    bool absolute = mode == 0 && base == 5;
    out->base = absolute ? NO_REGISTER : register_of(base, rex & REX_B);
    out->displacement = (int32_t)read_signed(cursor, mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
}

static size_t immediate_size(char shape, bool narrow, const struct instruction *instruction)
{
    size_t usual = narrow && !instruction->wide ? 2 : 4;
    switch (shape) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'o':
        return 8;
    case 'z':
    case 'Z':
        return usual;
    case 'q':
        return instruction->wide ? 8 : usual;
    case 't':
        return instruction->extension < 2;
    case 'T':
        return instruction->extension < 2 ? usual : 0;
    default:
        return 0;
    }
}

bool instruction_read(const uint8_t *bytes, size_t size, struct instruction *out)
{
    struct cursor cursor =
        cursor_over(bytes, size < INSTRUCTION_BYTES_LIMIT ? size : INSTRUCTION_BYTES_LIMIT);
    uint8_t rex = 0, first;
    bool narrow = false;
    while (ONE_BYTE_SHAPES[first = cursor_u8(&cursor)] == 'p') {
        rex = first >> 4 == 4 ? first : 0;
        narrow = narrow || first == 0x66;
    }

    *out = (struct instruction){.base = NO_REGISTER};
    char shape = read_opcode(&cursor, first, &rex, out);
    out->wide = rex & REX_W;
    out->reg = register_of(first, rex & REX_B);
    if (shape == 'm' || shape == 'B' || shape == 'Z' || shape == 't' || shape == 'T')
        read_operands(&cursor, rex, out);
    out->immediate = read_signed(&cursor, immediate_size(shape, narrow, out));
    out->length = cursor.offset;
    return !cursor.failed && shape != 'x' && shape != '2';
}
