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

// EDGE copies BX bytes, fewer than 64, from offset AX of a row, and touches no others: a store
// that goes through the cache must not share a line with one that bypasses it.
#define PAIR(size, move, r, shorter, done) \
	CMPQ BX, $size; JLT shorter; \
	move (SI)(AX*1), r; move r, (DI)(AX*1); \
	move -size(SI)(R13*1), r; move r, -size(DI)(R13*1); JMP done

#define EDGE(l16, l8, l4, l2, l1, done) \
	LEAQ (AX)(BX*1), R13; PAIR(32, VMOVDQU, Y0, l16, done); \
	l16: PAIR(16, VMOVDQU, X0, l8, done); \
	l8: PAIR(8, MOVQ, R12, l4, done); \
	l4: PAIR(4, MOVL, R12, l2, done); \
	l2: PAIR(2, MOVW, R12, l1, done); \
	l1: PAIR(1, MOVB, R12, done, done); \
	done:

// func streamRows(dst, src unsafe.Pointer, n, count, dstStep, srcStep, ahead int)
// n is at least 128.
TEXT ·streamRows(SB), NOSPLIT, $0-56
	MOVQ  dst+0(FP), DI
	MOVQ  src+8(FP), SI
	MOVQ  n+16(FP), DX
	MOVQ  count+24(FP), CX
	MOVQ  dstStep+32(FP), R8
	MOVQ  srcStep+40(FP), R9
	MOVQ  ahead+48(FP), R11
	IMULQ R9, R11
	ADDQ  SI, R11
	LEAQ  -64(DX), R10

row:
	LEAQ       (DI)(R8*4), AX
	PREFETCHT0 (AX)
	PREFETCHT0 -1(AX)(DX*1)
	PREFETCHT0 (R11)
	MOVQ       DI, BX
	NEGQ       BX
	ANDQ       $63, BX
	XORQ       AX, AX
	EDGE(head16, head8, head4, head2, head1, middle)
	MOVQ       BX, AX

line:
	PREFETCHT0 (R11)(AX*1)
	VMOVDQU    (SI)(AX*1), Y0
	VMOVDQU    32(SI)(AX*1), Y1
	VMOVNTDQ   Y0, (DI)(AX*1)
	VMOVNTDQ   Y1, 32(DI)(AX*1)
	ADDQ       $64, AX
	CMPQ       AX, R10
	JLE        line

	PREFETCHT0 -1(R11)(DX*1)
	MOVQ       DX, BX
	SUBQ       AX, BX
	EDGE(tail16, tail8, tail4, tail2, tail1, next)
	ADDQ       R8, DI
	ADDQ       R9, SI
	ADDQ       R9, R11
	DECQ       CX
	JNZ        row
	SFENCE
	VZEROUPPER
	RET
