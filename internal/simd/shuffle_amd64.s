//go:build !purego

#include "textflag.h"

// Each 128-bit half of s registers holds 16 elements of s bytes. A round interleaves the bytes of
// the first s/2 registers with those of the rest, which rotates every byte's index left by one bit.
// So 4 rounds turn (element, byte) into (byte, element), and log2(s) rounds turn it back.

#define ZIP(a, b, lo, hi) VPUNPCKLBW b, a, lo; VPUNPCKHBW b, a, hi

// OUT rounds go from Y0... to Y8..., and BACK rounds return.
#define OUT2  ZIP(Y0, Y1, Y8, Y9)
#define BACK2 ZIP(Y8, Y9, Y0, Y1)
#define OUT4  ZIP(Y0, Y2, Y8, Y9); ZIP(Y1, Y3, Y10, Y11)
#define BACK4 ZIP(Y8, Y10, Y0, Y1); ZIP(Y9, Y11, Y2, Y3)
#define OUT8  ZIP(Y0, Y4, Y8, Y9); ZIP(Y1, Y5, Y10, Y11); ZIP(Y2, Y6, Y12, Y13); ZIP(Y3, Y7, Y14, Y15)
#define BACK8 ZIP(Y8, Y12, Y0, Y1); ZIP(Y9, Y13, Y2, Y3); ZIP(Y10, Y14, Y4, Y5); ZIP(Y11, Y15, Y6, Y7)

// GET loads 16 bytes of the first 16 elements, and the same of the next 16.
#define GET(at, size, x, y) VMOVDQU at(SI), x; VINSERTI128 $1, (at+16*size)(SI), y, y

// PUT stores two registers where GET would have found them.
#define PUT(at, size, a, b, t) \
	VPERM2I128 $0x20, b, a, t; VMOVDQU t, at(SI); \
	VPERM2I128 $0x31, b, a, t; VMOVDQU t, (at+16*size)(SI)

// SI: elements. DI: plane 0. CX: count. DX: stride. BX: 3 strides.
#define ARGS \
	MOVQ elements+0(FP), SI; MOVQ planes+8(FP), DI; \
	MOVQ count+16(FP), CX; MOVQ stride+24(FP), DX; LEAQ (DX)(DX*2), BX

#define NEXT(size) ADDQ $(32*size), SI; ADDQ $32, DI; SUBQ $32, CX

#define GET4(p, a, b, c, d) VMOVDQU (p), a; VMOVDQU (p)(DX*1), b; VMOVDQU (p)(DX*2), c; VMOVDQU (p)(BX*1), d
#define PUT4(p, a, b, c, d) VMOVDQU a, (p); VMOVDQU b, (p)(DX*1); VMOVDQU c, (p)(DX*2); VMOVDQU d, (p)(BX*1)

#define AHEAD(at) PREFETCHT0 (2048+at)(SI)

TEXT ·shuffle2(SB), NOSPLIT, $0-32
	ARGS

loop:
	AHEAD(0)
	GET(0, 2, X0, Y0); GET(16, 2, X1, Y1)
	OUT2; BACK2; OUT2; BACK2
	VMOVDQU Y0, (DI)
	VMOVDQU Y1, (DI)(DX*1)
	NEXT(2)
	JNZ loop
	VZEROUPPER
	RET

TEXT ·shuffle4(SB), NOSPLIT, $0-32
	ARGS

loop:
	AHEAD(0); AHEAD(64)
	GET(0, 4, X0, Y0); GET(16, 4, X1, Y1); GET(32, 4, X2, Y2); GET(48, 4, X3, Y3)
	OUT4; BACK4; OUT4; BACK4
	PUT4(DI, Y0, Y1, Y2, Y3)
	NEXT(4)
	JNZ loop
	VZEROUPPER
	RET

TEXT ·shuffle8(SB), NOSPLIT, $0-32
	ARGS

loop:
	AHEAD(0); AHEAD(64); AHEAD(128); AHEAD(192)
	GET(0, 8, X0, Y0); GET(16, 8, X1, Y1); GET(32, 8, X2, Y2); GET(48, 8, X3, Y3)
	GET(64, 8, X4, Y4); GET(80, 8, X5, Y5); GET(96, 8, X6, Y6); GET(112, 8, X7, Y7)
	OUT8; BACK8; OUT8; BACK8
	LEAQ (DI)(DX*4), AX
	PUT4(DI, Y0, Y1, Y2, Y3); PUT4(AX, Y4, Y5, Y6, Y7)
	NEXT(8)
	JNZ  loop
	VZEROUPPER
	RET

TEXT ·unshuffle2(SB), NOSPLIT, $0-32
	ARGS

loop:
	AHEAD(0)
	VMOVDQU (DI), Y0
	VMOVDQU (DI)(DX*1), Y1
	OUT2
	PUT(0, 2, Y8, Y9, Y0)
	NEXT(2)
	JNZ loop
	VZEROUPPER
	RET

TEXT ·unshuffle4(SB), NOSPLIT, $0-32
	ARGS

loop:
	AHEAD(0); AHEAD(64)
	GET4(DI, Y0, Y1, Y2, Y3)
	OUT4; BACK4
	PUT(0, 4, Y0, Y1, Y8); PUT(32, 4, Y2, Y3, Y8)
	NEXT(4)
	JNZ loop
	VZEROUPPER
	RET

TEXT ·unshuffle8(SB), NOSPLIT, $0-32
	ARGS

loop:
	AHEAD(0); AHEAD(64); AHEAD(128); AHEAD(192)
	LEAQ (DI)(DX*4), AX
	GET4(DI, Y0, Y1, Y2, Y3); GET4(AX, Y4, Y5, Y6, Y7)
	OUT8; BACK8; OUT8
	PUT(0, 8, Y8, Y9, Y0); PUT(32, 8, Y10, Y11, Y0); PUT(64, 8, Y12, Y13, Y0); PUT(96, 8, Y14, Y15, Y0)
	NEXT(8)
	JNZ  loop
	VZEROUPPER
	RET
