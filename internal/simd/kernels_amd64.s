//go:build !purego

#include "textflag.h"

// dst is aligned to 64 bytes, and n is a multiple of 128.
TEXT ·stream(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX

loop:
	VMOVDQU  (SI), Y0
	VMOVDQU  32(SI), Y1
	VMOVDQU  64(SI), Y2
	VMOVDQU  96(SI), Y3
	VMOVNTDQ Y0, (DI)
	VMOVNTDQ Y1, 32(DI)
	VMOVNTDQ Y2, 64(DI)
	VMOVNTDQ Y3, 96(DI)
	ADDQ     $128, SI
	ADDQ     $128, DI
	SUBQ     $128, CX
	JNZ      loop
	SFENCE            // or a later store, such as an unlock, could be seen first
	VZEROUPPER
	RET

TEXT ·permute(SB), NOSPLIT, $0-32
	MOVQ           dst+0(FP), DI
	MOVQ           src+8(FP), SI
	MOVQ           n+16(FP), CX
	MOVQ           order+24(FP), AX
	VBROADCASTI128 (AX), Y1
	XORQ           AX, AX

loop:
	VMOVDQU (SI)(AX*1), Y0
	VPSHUFB Y1, Y0, Y0
	VMOVDQU Y0, (DI)(AX*1)
	ADDQ    $32, AX
	CMPQ    AX, CX
	JNE     loop
	VZEROUPPER
	RET

#define SPREAD(value, x, y) MOVQ $value, AX; VMOVQ AX, x; VPBROADCASTQ x, y

// EXCHANGE swaps the bits of Y0 under mask with those shift places higher.
#define EXCHANGE(shift, mask) \
	VPSRLQ $shift, Y0, Y1; VPXOR Y0, Y1, Y1; VPAND mask, Y1, Y1; \
	VPXOR Y1, Y0, Y0; VPSLLQ $shift, Y1, Y1; VPXOR Y1, Y0, Y0

TEXT ·transpose(SB), NOSPLIT, $0-16
	MOVQ b+0(FP), SI
	MOVQ n+8(FP), CX
	SPREAD(0x00aa00aa00aa00aa, X2, Y2)
	SPREAD(0x0000cccc0000cccc, X3, Y3)
	SPREAD(0x00000000f0f0f0f0, X4, Y4)

loop:
	VMOVDQU (SI), Y0
	EXCHANGE(7, Y2); EXCHANGE(14, Y3); EXCHANGE(28, Y4)
	VMOVDQU Y0, (SI)
	ADDQ    $32, SI
	SUBQ    $32, CX
	JNZ     loop
	VZEROUPPER
	RET

// widen turns 8 big-endian words, held in both halves of a register, into 8 doublewords.
DATA widen<>+0(SB)/8, $0x8080020380800001
DATA widen<>+8(SB)/8, $0x8080060780800405
DATA widen<>+16(SB)/8, $0x80800a0b80800809
DATA widen<>+24(SB)/8, $0x80800e0f80800c0d
GLOBL widen<>(SB), RODATA|NOPTR, $32

#define ADDWORDS(at, sum, sums) \
	VBROADCASTI128 at(SI), Y4; VPSHUFB Y5, Y4, Y4; VPADDD Y4, sum, sum; VPADDD sum, sums, sums

#define CLEAR4 VPXOR Y0, Y0, Y0; VPXOR Y1, Y1, Y1; VPXOR Y2, Y2, Y2; VPXOR Y3, Y3, Y3

TEXT ·sumWords(SB), NOSPLIT, $0-24
	MOVQ    l+0(FP), DI
	MOVQ    data+8(FP), SI
	MOVQ    n+16(FP), CX
	VMOVDQU widen<>(SB), Y5
	CLEAR4

loop:
	ADDWORDS(0, Y0, Y2); ADDWORDS(16, Y1, Y3)
	ADDQ    $32, SI
	SUBQ    $32, CX
	JNZ     loop
	VMOVDQU Y0, (DI)
	VMOVDQU Y1, 32(DI)
	VMOVDQU Y2, 64(DI)
	VMOVDQU Y3, 96(DI)
	VZEROUPPER
	RET

// weights counts down from 32: how often each byte of a vector enters the sum of sums.
DATA weights<>+0(SB)/8, $0x191a1b1c1d1e1f20
DATA weights<>+8(SB)/8, $0x1112131415161718
DATA weights<>+16(SB)/8, $0x090a0b0c0d0e0f10
DATA weights<>+24(SB)/8, $0x0102030405060708
GLOBL weights<>(SB), RODATA|NOPTR, $32

// TOTAL adds up the 4 quadwords of a register.
#define TOTAL(y, x, to) \
	VEXTRACTI128 $1, y, X4; VPADDQ X4, x, x; VPSRLDQ $8, x, X4; VPADDQ X4, x, x; VMOVQ x, to

// Y0: the sum. Y1: the sum of Y0 before each vector. Y2: the weighted sum within vectors. Y3: zero.
TEXT ·sumBytes(SB), NOSPLIT, $0-32
	MOVQ    data+0(FP), SI
	MOVQ    n+8(FP), CX
	VMOVDQU weights<>(SB), Y6
	SPREAD(0x0001000100010001, X7, Y7)
	CLEAR4

loop:
	VMOVDQU    (SI), Y4
	VPADDQ     Y0, Y1, Y1
	VPSADBW    Y3, Y4, Y5
	VPADDQ     Y5, Y0, Y0
	VPMADDUBSW Y6, Y4, Y4
	VPMADDWD   Y7, Y4, Y4
	VPADDD     Y4, Y2, Y2
	ADDQ       $32, SI
	SUBQ       $32, CX
	JNZ        loop
	VPSLLQ     $5, Y1, Y1
	VPUNPCKLDQ Y3, Y2, Y4
	VPUNPCKHDQ Y3, Y2, Y5
	VPADDQ     Y4, Y1, Y1
	VPADDQ     Y5, Y1, Y1
	TOTAL(Y0, X0, AX)
	TOTAL(Y1, X1, BX)
	MOVQ       AX, sum+16(FP)
	MOVQ       BX, sums+24(FP)
	VZEROUPPER
	RET
