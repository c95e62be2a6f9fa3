//go:build !purego

#include "textflag.h"

// These are ordinary stores: arm64 cores stop caching a long run of whole lines by themselves.
TEXT ·stream(SB), NOSPLIT, $0-24
	MOVD dst+0(FP), R0
	MOVD src+8(FP), R1
	MOVD n+16(FP), R2

loop:
	VLD1.P 64(R1), [V0.B16, V1.B16, V2.B16, V3.B16]
	VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0)
	SUBS   $64, R2
	BNE    loop
	RET

TEXT ·permute(SB), NOSPLIT, $0-32
	MOVD dst+0(FP), R0
	MOVD src+8(FP), R1
	MOVD n+16(FP), R2
	MOVD order+24(FP), R3
	VLD1 (R3), [V4.B16]

loop:
	VLD1.P 32(R1), [V0.B16, V1.B16]
	VTBL   V4.B16, [V0.B16], V2.B16
	VTBL   V4.B16, [V1.B16], V3.B16
	VST1.P [V2.B16, V3.B16], 32(R0)
	SUBS   $32, R2
	BNE    loop
	RET

#define SPREAD(value, v) MOVD $value, R3; VDUP R3, v.D2

// EXCHANGE swaps the bits of V0 under mask with those shift places higher.
#define EXCHANGE(shift, mask) \
	VUSHR $shift, V0.D2, V1.D2; VEOR V0.B16, V1.B16, V1.B16; VAND mask.B16, V1.B16, V1.B16; \
	VEOR V1.B16, V0.B16, V0.B16; VSHL $shift, V1.D2, V1.D2; VEOR V1.B16, V0.B16, V0.B16

TEXT ·transpose(SB), NOSPLIT, $0-16
	MOVD b+0(FP), R0
	MOVD n+8(FP), R2
	SPREAD(0x00aa00aa00aa00aa, V2)
	SPREAD(0x0000cccc0000cccc, V3)
	SPREAD(0x00000000f0f0f0f0, V4)

loop:
	VLD1   (R0), [V0.B16]
	EXCHANGE(7, V2); EXCHANGE(14, V3); EXCHANGE(28, V4)
	VST1.P [V0.B16], 16(R0)
	SUBS   $16, R2
	BNE    loop
	RET
