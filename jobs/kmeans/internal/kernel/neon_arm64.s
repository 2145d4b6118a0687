// The NEON kernels. Each does what its namesake in portable.go does, bit for bit.

#include "textflag.h"

// Instructions that Go's assembler lacks. Operands are vector register numbers: d = n op m.
#define OP(code, m, n, d) WORD $((code) | (m)<<16 | (n)<<5 | (d))
#define SMIN4S(m, n, d) OP(0x4EA06C00, m, n, d)
#define SMAX4S(m, n, d) OP(0x4EA06400, m, n, d)
#define CMGT4S(m, n, d) OP(0x4EA03400, m, n, d)
#define FADD2D(m, n, d) OP(0x4E60D400, m, n, d)
#define FSUB2D(m, n, d) OP(0x4EE0D400, m, n, d)
#define FMUL2D(m, n, d) OP(0x6E60DC00, m, n, d)
#define FADDP2D(n, d)   OP(0x7E70D800, 0, n, d)

// SMLAL and SMLAL2: d and d+1 gain the eight int16 of n, times element i of m.
#define MULADD(m, i, n, d) \
	OP(0x0F402000 | ((i)&3)<<20 | ((i)>>2)<<11, m, n, d); \
	OP(0x4F402000 | ((i)&3)<<20 | ((i)>>2)<<11, m, n, d+1)

// V0 and V1 hold the even and odd coordinates of eight rows; V2 and V3 those of eight centres.
#define COLUMN(coordinates, centres) \
	MULADD(centres, 0, coordinates, 16); MULADD(centres, 1, coordinates, 18); \
	MULADD(centres, 2, coordinates, 20); MULADD(centres, 3, coordinates, 22); \
	MULADD(centres, 4, coordinates, 24); MULADD(centres, 5, coordinates, 26); \
	MULADD(centres, 6, coordinates, 28); MULADD(centres, 7, coordinates, 30)

#define BIAS(lane, low, high) VDUP lane, low.S4; VDUP lane, high.S4

// V10 holds the centre's number.
#define RANK4(score, best, second, index) \
	CMGT4S(score, best, 0); \
	VBIT V0.B16, V10.B16, index.B16; \
	SMAX4S(score, best, 1); \
	SMIN4S(score, best, best); \
	SMIN4S(1, second, second)

#define RANK(number, score, low, high) \
	VDUP number, V10.S4; \
	VST1.P [low.S4, high.S4], (R10)(R14); \
	RANK4(score, 4, 6, V8); \
	RANK4(score+1, 5, 7, V9)

// func scanNEON(tile, centres []uint32, bias, numbers, scores []int32, top *ranking, ahead []float64, pace int)
TEXT ·scanNEON(SB), NOSPLIT, $0-160
	MOVD tile_base+0(FP), R0
	MOVD tile_len+8(FP), R1
	MOVD centres_base+24(FP), R2
	MOVD bias_base+48(FP), R3
	MOVD bias_len+56(FP), R4
	MOVD numbers_base+72(FP), R7
	MOVD scores_base+96(FP), R5
	MOVD top+120(FP), R6
	ADD  R1<<2, R0, R1 // the tile's end
	MOVD $128, R14     // bytes in a line of the tile, of scores and of top

group:
	VLD1.P 32(R3), [V12.S4, V13.S4]
	VLD1.P 32(R7), [V14.S4, V15.S4]
	MOVD   $0, R8 // the offset of eight rows in a line

rows:
	BIAS(V12.S[0], V16, V17)
	BIAS(V12.S[1], V18, V19)
	BIAS(V12.S[2], V20, V21)
	BIAS(V12.S[3], V22, V23)
	BIAS(V13.S[0], V24, V25)
	BIAS(V13.S[1], V26, V27)
	BIAS(V13.S[2], V28, V29)
	BIAS(V13.S[3], V30, V31)
	ADD  R8, R0, R10
	MOVD R2, R9

pairs:
	VLD2   (R10), [V0.H8, V1.H8]
	VLD2.P 32(R9), [V2.H8, V3.H8]
	COLUMN(0, 2)
	COLUMN(1, 3)
	ADD    R14, R10
	CMP    R1, R10
	BLO    pairs

	ADD  R8, R5, R10
	ADD  R8, R6, R11
	ADD  R14, R11, R12
	ADD  R14, R12, R13
	VLD1 (R11), [V4.S4, V5.S4]
	VLD1 (R12), [V6.S4, V7.S4]
	VLD1 (R13), [V8.S4, V9.S4]
	RANK(V14.S[0], 16, V16, V17)
	RANK(V14.S[1], 18, V18, V19)
	RANK(V14.S[2], 20, V20, V21)
	RANK(V14.S[3], 22, V22, V23)
	RANK(V15.S[0], 24, V24, V25)
	RANK(V15.S[1], 26, V26, V27)
	RANK(V15.S[2], 28, V28, V29)
	RANK(V15.S[3], 30, V30, V31)
	VST1 [V4.S4, V5.S4], (R11)
	VST1 [V6.S4, V7.S4], (R12)
	VST1 [V8.S4, V9.S4], (R13)
	ADD  $32, R8
	CMP  R14, R8
	BLO  rows

	MOVD R9, R2
	ADD  $1024, R5
	SUB  $8, R4
	CBNZ R4, group
	RET

#define SQUARE(x, c, sum) FSUB2D(c, x, x); FMUL2D(x, x, x); FADD2D(x, sum, sum)

// Two more columns, if R9 says that there are two.
#define TWO(sum, otherwise) \
	CMP    $2, R9; \
	BLO    otherwise; \
	VLD1.P 16(R7), [V0.D2]; \
	VLD1.P 16(R8), [V4.D2]; \
	SQUARE(0, 4, sum); \
	SUB    $2, R9

// The last column, if there is one. A scalar load clears the upper lane.
#define LAST(sum) \
	CBZ   R9, reduce; \
	FMOVD (R7), F0; \
	FMOVD (R8), F4; \
	SQUARE(0, 4, sum); \
	B     reduce

// func distancesNEON(dst, rows []float64, step int, centres []float64, labels []int32, dims int)
TEXT ·distancesNEON(SB), NOSPLIT, $0-112
	MOVD dst_base+0(FP), R0
	MOVD rows_base+24(FP), R1
	MOVD step+48(FP), R2
	MOVD centres_base+56(FP), R3
	MOVD labels_base+80(FP), R4
	MOVD labels_len+88(FP), R5
	MOVD dims+104(FP), R6
	CBZ  R5, done

row:
	MOVW.P 4(R4), R8
	MUL    R6, R8
	ADD    R8<<3, R3, R8
	MOVD   R1, R7
	MOVD   R6, R9
	VEOR   V16.B16, V16.B16, V16.B16
	VEOR   V17.B16, V17.B16, V17.B16
	VEOR   V18.B16, V18.B16, V18.B16
	VEOR   V19.B16, V19.B16, V19.B16

eight:
	CMP    $8, R9
	BLO    rest
	VLD1.P 64(R7), [V0.D2, V1.D2, V2.D2, V3.D2]
	VLD1.P 64(R8), [V4.D2, V5.D2, V6.D2, V7.D2]
	SQUARE(0, 4, 16)
	SQUARE(1, 5, 17)
	SQUARE(2, 6, 18)
	SQUARE(3, 7, 19)
	SUB    $8, R9
	B      eight

rest:
	TWO(16, last0)
	TWO(17, last2)
	TWO(18, last4)
	LAST(19)

last0:
	LAST(16)

last2:
	LAST(17)

last4:
	LAST(18)

reduce:
	FADD2D(18, 16, 16)
	FADD2D(19, 17, 17)
	FADD2D(17, 16, 16)
	FADDP2D(16, 0)
	FMOVD.P F0, 8(R0)
	ADD     R2<<3, R1
	SUB     $1, R5
	CBNZ    R5, row

done:
	RET
