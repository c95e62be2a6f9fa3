//go:build !purego

#include "textflag.h"

// func copyRows(dst, src unsafe.Pointer, n, count, dstStep, srcStep, ahead int)
// n is at least 64 and count at least 1. A prefetch past the last row cannot fault.
TEXT ·copyRows(SB), NOSPLIT, $0-56
	MOVD dst+0(FP), R0
	MOVD src+8(FP), R1
	MOVD n+16(FP), R2
	MOVD count+24(FP), R3
	MOVD dstStep+32(FP), R4
	MOVD srcStep+40(FP), R5
	MOVD ahead+48(FP), R6
	MUL  R5, R6
	SUB  $64, R2 // where a row's last 64 bytes start; they may overlap those before

row:
	MOVD $0, R7

line:
	CMP  R2, R7
	CSEL GT, R2, R7, R7
	ADD  R7, R1, R8
	ADD  R7, R0, R9
	ADD  R6, R8, R10
	PRFM (R10), PLDL1KEEP
	VLD1 (R8), [V0.B16, V1.B16, V2.B16, V3.B16]
	VST1 [V0.B16, V1.B16, V2.B16, V3.B16], (R9)
	ADD  $64, R7
	BLT  line

	ADD  R4, R0
	ADD  R5, R1
	SUBS $1, R3
	BNE  row
	RET

// As with stream, ordinary stores do.
TEXT ·streamRows(SB), NOSPLIT, $0-56
	JMP ·copyRows(SB)
