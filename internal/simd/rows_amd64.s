//go:build !purego

#include "textflag.h"

// func copyRows(dst, src unsafe.Pointer, n, count, dstStep, srcStep, ahead int)
// n is at least 64 and count at least 1. A prefetch past the last row cannot fault.
TEXT ·copyRows(SB), NOSPLIT, $0-56
	MOVQ  dst+0(FP), DI
	MOVQ  src+8(FP), SI
	MOVQ  n+16(FP), DX
	MOVQ  count+24(FP), CX
	MOVQ  dstStep+32(FP), R8
	MOVQ  srcStep+40(FP), R9
	MOVQ  ahead+48(FP), R10
	MOVQ  R10, R11
	IMULQ R8, R10
	IMULQ R9, R11
	ADDQ  DI, R10
	ADDQ  SI, R11
	SUBQ  $64, DX           // where a row's last 64 bytes start; they may overlap those before

row:
	XORQ AX, AX

line:
	CMPQ       AX, DX
	CMOVQGT    DX, AX
	PREFETCHT0 (R11)(AX*1)
	PREFETCHT0 (R10)(AX*1)
	VMOVDQU    (SI)(AX*1), Y0
	VMOVDQU    32(SI)(AX*1), Y1
	VMOVDQU    Y0, (DI)(AX*1)
	VMOVDQU    Y1, 32(DI)(AX*1)
	LEAQ       64(AX), AX
	JLT        line

	ADDQ R8, DI
	ADDQ R8, R10
	ADDQ R9, SI
	ADDQ R9, R11
	DECQ CX
	JNZ  row
	VZEROUPPER
	RET
