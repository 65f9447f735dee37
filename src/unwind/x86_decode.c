#include "unwind/x86_decode.h"

enum rex {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};

/*
 * What follows each opcode, sixteen to a row:
 *   .  nothing       b  a byte          z  a word or dword    v  the same or a qword
 *   m  ModRM         B  ModRM and b     Z  ModRM and z        t  ModRM, and more for test
 *   d  a dword       q  a qword         x  it is refused
 */
static const char operands[] = "mmmmbzxxmmmmbzxx"
			       "mmmmbzxxmmmmbzxx"
			       "mmmmbzxxmmmmbzxx"
			       "mmmmbzxxmmmmbzxx"
			       "xxxxxxxxxxxxxxxx"
			       "................"
			       "xxxmxxxxzZbBxxxx"
			       "bbbbbbbbbbbbbbbb"
			       "BZxBmmmmmmmmxmxx"
			       "..........x.xx.."
			       "qqqq....bz......"
			       "bbbbbbbbvvvvvvvv"
			       "BBx.xxBZx.xxxxxx"
			       "mmmmxxxxmmmmmmmm"
			       "xxxbxxxxddxbxxxx"
			       "xxxxx.tt..xx..mm"
			       /* After 0f. */
			       "xmxxx.xxxxxxxmxx"
			       "mmmmmmmmmmmmmmmm"
			       "xxxxxxxxmmmmmmmm"
			       "x.xxxxxxxxxxxxxx"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmm"
			       "BBBBmmm.xxxxmmmm"
			       "dddddddddddddddd"
			       "mmmmmmmmmmmmmmmm"
			       "xx.mBmxxxxxmBmmm"
			       "mmmmmmmmmxBmmmmm"
			       "mmBmBBBm........"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmx";

static bool is_prefix(uint8_t byte)
{
	return byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", byte);
}

/* Maps 2 and 3 are those of 0f 38 and 0f 3a. */
static char vector_operands(unsigned int map, uint8_t opcode)
{
	if (map == 1)
		return operands[X86_ESCAPE + opcode];
	if (map == 2)
		return 'm';
	return map == 3 ? 'B' : 'x';
}

/* Returns the letter of its operands. */
static char read_opcode(struct cursor *in, uint8_t first, uint16_t *opcode)
{
	unsigned int map = 1;

	*opcode = first;
	if (first != 0x0f && first != 0xc4 && first != 0xc5)
		return operands[first];

	uint8_t second = cursor_u8(in);

	if (first == 0x0f && second != 0x38 && second != 0x3a) {
		*opcode = X86_ESCAPE + second;
		return operands[*opcode];
	}
	if (first == 0x0f)
		map = second == 0x38 ? 2 : 3;
	if (first == 0xc4) {
		map = second & 0x1f;
		cursor_u8(in);
	}
	*opcode = X86_VECTOR;
	return vector_operands(map, cursor_u8(in));
}

static int64_t read_signed(struct cursor *in, size_t size)
{
	if (size == 1)
		return (int8_t)cursor_u8(in);
	if (size == 2)
		return (int16_t)cursor_u16(in);
	if (size == 4)
		return (int32_t)cursor_u32(in);
	return size ? (int64_t)cursor_u64(in) : 0;
}

static void read_modrm(struct cursor *in, uint8_t rex, struct x86_instruction *out)
{
	uint8_t modrm = cursor_u8(in);
	uint8_t mode = modrm >> 6;
	uint8_t base = modrm & 7;
	uint8_t high = rex & REX_B ? 8 : 0;
	bool has_index = false;

	out->extension = modrm >> 3 & 7;
	out->reg = out->extension + (rex & REX_R ? 8 : 0);
	if (mode == 3) {
		out->rm = base + high;
		return;
	}
	if (base == X86_RSP) {
		uint8_t sib = cursor_u8(in);

		base = sib & 7;
		has_index = (sib >> 3 & 7) != X86_RSP || rex & REX_X;
	}

	bool has_no_base = mode == 0 && base == X86_RBP;

	out->displacement = read_signed(in, mode == 2 || has_no_base ? 4 : mode);
	if (!has_index && !has_no_base)
		out->base = base + high;
}

static size_t immediate_bytes(char letter, const struct x86_instruction *instruction,
			      bool is_16_bit)
{
	size_t usual = is_16_bit && !instruction->is_64_bit ? 2 : 4;

	switch (letter) {
	case 'b':
	case 'B':
		return 1;
	case 'z':
	case 'Z':
		return usual;
	case 'v':
		return instruction->is_64_bit ? 8 : usual;
	case 'd':
		return 4;
	case 'q':
		return 8;
	case 't':
		if (instruction->extension > 1)
			return 0;
		return instruction->opcode & 1 ? usual : 1;
	default:
		return 0;
	}
}

bool x86_decode(struct cursor *in, struct x86_instruction *out)
{
	bool is_16_bit = false;
	uint8_t rex = 0;
	uint8_t byte;

	while (is_prefix(byte = cursor_u8(in)))
		is_16_bit |= byte == 0x66;
	if (byte >> 4 == 4) {
		rex = byte;
		byte = cursor_u8(in);
	}
	*out = (struct x86_instruction){ .is_64_bit = rex & REX_W,
					 .reg = (byte & 7) + (rex & REX_B ? 8 : 0),
					 .rm = X86_NO_REGISTER,
					 .base = X86_NO_REGISTER };

	char letter = read_opcode(in, byte, &out->opcode);

	if (strchr("mBZt", letter))
		read_modrm(in, rex, out);
	out->immediate = read_signed(in, immediate_bytes(letter, out, is_16_bit));
	return letter != 'x' && !in->missing_bytes;
}

uint8_t x86_destination(const struct x86_instruction *instruction)
{
	switch (instruction->opcode) {
	case 0x00 ... 0x37: /* arithmetic, but for cmp; the odd opcodes are not on bytes */
		if (instruction->opcode % 8 == 1)
			return instruction->rm;
		return instruction->opcode % 8 == 3 ? instruction->reg : X86_NO_REGISTER;
	case 0x81:
	case 0x83:
		return instruction->extension == 7 ? X86_NO_REGISTER : instruction->rm;
	case 0x87: /* xchg */
		return instruction->rm == X86_RSP ? X86_RSP : instruction->reg;
	case 0x89: /* mov, shifts */
	case 0xc1:
	case 0xc7:
	case 0xd1:
	case 0xd3:
		return instruction->rm;
	case 0x63: /* movsxd, imul, mov, lea, xchg, cmov, movzx, movsx */
	case 0x69:
	case 0x6b:
	case 0x8b:
	case 0x8d:
	case 0x90 ... 0x97:
	case 0xb8 ... 0xbf:
	case X86_ESCAPE + 0x40 ... X86_ESCAPE + 0x4f:
	case X86_ESCAPE + 0xaf:
	case X86_ESCAPE + 0xb6 ... X86_ESCAPE + 0xb7:
	case X86_ESCAPE + 0xbe ... X86_ESCAPE + 0xbf:
		return instruction->reg;
	default:
		return X86_NO_REGISTER;
	}
}
