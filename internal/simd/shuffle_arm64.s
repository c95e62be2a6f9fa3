//go:build !purego

#include "textflag.h"

// Each turn of a loop moves 16 elements. Interleaving loads and stores do the work for 2 and 4
// bytes. For 8, they leave bytes j and j+4 alternating in one register, and a zip or unzip finishes.

// R0: elements. R1: plane 0. R2: count. R3: stride. R4: the current plane.
#define ARGS MOVD elements+0(FP), R0; MOVD planes+8(FP), R1; MOVD count+16(FP), R2; MOVD stride+24(FP), R3
#define NEXT ADD $16, R1; SUBS $16, R2

#define GET2(a, b) VLD1.P (R4)(R3), [a.B16]; VLD1.P (R4)(R3), [b.B16]
#define PUT2(a, b) VST1.P [a.B16], (R4)(R3); VST1.P [b.B16], (R4)(R3)
#define UNZIP(a, b, even, odd) VUZP1 b.B16, a.B16, even.B16; VUZP2 b.B16, a.B16, odd.B16
#define ZIP(a, b, lo, hi) VZIP1 b.B16, a.B16, lo.B16; VZIP2 b.B16, a.B16, hi.B16

TEXT ·shuffle2(SB), NOSPLIT, $0-32
	ARGS

loop:
	MOVD   R1, R4
	VLD2.P 32(R0), [V0.B16, V1.B16]
	PUT2(V0, V1)
	NEXT
	BNE    loop
	RET

TEXT ·shuffle4(SB), NOSPLIT, $0-32
	ARGS

loop:
	MOVD   R1, R4
	VLD4.P 64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	PUT2(V0, V1); PUT2(V2, V3)
	NEXT
	BNE    loop
	RET

TEXT ·shuffle8(SB), NOSPLIT, $0-32
	ARGS

loop:
	MOVD   R1, R4
	VLD4.P 64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	VLD4.P 64(R0), [V4.B16, V5.B16, V6.B16, V7.B16]
	UNZIP(V0, V4, V16, V20); UNZIP(V1, V5, V17, V21); UNZIP(V2, V6, V18, V22); UNZIP(V3, V7, V19, V23)
	PUT2(V16, V17); PUT2(V18, V19); PUT2(V20, V21); PUT2(V22, V23)
	NEXT
	BNE    loop
	RET

TEXT ·unshuffle2(SB), NOSPLIT, $0-32
	ARGS

loop:
	MOVD   R1, R4
	GET2(V0, V1)
	VST2.P [V0.B16, V1.B16], 32(R0)
	NEXT
	BNE    loop
	RET

TEXT ·unshuffle4(SB), NOSPLIT, $0-32
	ARGS

loop:
	MOVD   R1, R4
	GET2(V0, V1); GET2(V2, V3)
	VST4.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0)
	NEXT
	BNE    loop
	RET

TEXT ·unshuffle8(SB), NOSPLIT, $0-32
	ARGS

loop:
	MOVD   R1, R4
	GET2(V16, V17); GET2(V18, V19); GET2(V20, V21); GET2(V22, V23)
	ZIP(V16, V20, V0, V4); ZIP(V17, V21, V1, V5); ZIP(V18, V22, V2, V6); ZIP(V19, V23, V3, V7)
	VST4.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0)
	VST4.P [V4.B16, V5.B16, V6.B16, V7.B16], 64(R0)
	NEXT
	BNE    loop
	RET
