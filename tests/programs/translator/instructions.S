/* Odd instructions, each with the bytes of `data` that it must be seen to touch. `expect` writes
 * them out for the test to compare: r reads, w writes and x does both, at an offset, with a size.
 * One group is assembled at a time. rbx points at `data`, and the stack is at 4096 in it. */
    .intel_syntax noprefix

    .macro expect touched
    .pushsection .rodata
8:  .ascii "=\touched"
9:  .popsection
    mov eax, 1
    mov edi, 1
    lea rsi, [rip + 8b]
    mov edx, 9b - 8b
    syscall
    .endm

    .macro mask value
    mov rax, \value
    kmovq k1, rax
    .endm

    .macro set_base which, offset
    mov eax, 158 /* arch_prctl */
    mov edi, \which
    lea rsi, [rbx + \offset]
    syscall
    .endm

    .bss
    .balign 4096
data: .zero 16384

    .section .rodata
dwords: .long 3, -1, 7, 0, 20, 21, 22, 23, 8, 9, 10, 11, 12, 13, 14, 40
qwords: .quad 5, -2, 1, 9, 30, 31, 32, 33
signs: .long -1, 0, 0, -1, -1, -1, 0, 0

    .text
    .globl main
main:
    lea rbx, [rip + data]
    lea rsp, [rbx + 4096]
    mov r10, 0x1010101010101010
    expect ""

#ifdef GENERAL
    /* Sums that move by constants share a word. */
    mov rsi, rbx
    mov ecx, 2
    mov al, [rsi + 1]
    add rsi, 16
    mov [rsi + rcx * 4], ax
    inc rcx
    sub rsi, 4
    add [rsi + rcx * 4], eax
    mov rdx, [rsi]
    add esi, 0
    lea rsi, [rbx + 100]
    xchg [rsi], rdx
    expect "r1+1 w24+2 x24+4 r12+8 x100+8"

    nop dword ptr [rbx]
    nop dword ptr [rip + data]
    prefetcht0 [rip + data]
    clflush [rbx]
    lea eax, [rbx + 8]
    lea r12d, [rip + data]
    expect ""

    /* The registers that the translator holds, and a run that uses all sixteen. */
    lea r11, [rbx + 8]
    mov r10d, 3
    mov [r11 + r10 * 8], r10
    .irp name, rax, rcx, rdx, rsi, rdi, rbp, r8, r9, r12, r13, r14, r15
    lea \name, [r11 + r10]
    inc r10
    .endr
    mov [r15], r11b
    mov [rip + data + 64], r11
    expect "w32+8 w22+1 w64+8"

    mov ah, [rip + data + 32]
    mov dword ptr [rip + data + 8], 77
    .byte 0x49, 0x8b, 0x3d /* mov rdi, [rip + ...], with a needless REX.B */
    .long data + 8 - 1f
1:  mov [rbx + rdi], ah
    lock cmpxchg16b [rip + data + 16]
    expect "r32+1 w8+4 r8+8 w77+1 x16+16"

    push qword ptr [rbx + 8]
    push qword ptr [rsp]
    pop qword ptr [rsp + 16]
    pop qword ptr [rip + data]
    pushw 1
    pop ax
    expect "r8+8 w4088+8 r4088+8 w4080+8 r4080+8 w4104+8 r4088+8 w0+8 w4094+2 r4094+2"

    lea rbp, [rbx + 200]
    enter 32, 0
    leave
    enter 16, 3
    leave
    expect "w4088+8 r4088+8 r184+16 w4064+32 r4088+8"

    /* The flags and the red zone outlast calls and computed jumps. */
    push 5
    lea r11, [rip + 2f]
    mov [rbx], r11
    stc
    .byte 0xf2 /* bnd, which newer assemblers refuse */
    call [rip + data]
    lea r10, [rip + 3f]
    notrack jmp r10
2:  push rbp
    pop rbp
    .byte 0xf2
    ret 8
3:  pushfq
    pop r12
    expect "w4088+8 w0+8 r0+8 w4080+8 w4072+8 r4072+8 r4080+8 w4088+8 r4088+8"

    mov ecx, 3
1:  mov [rbx + rcx], cl
    loop 1b
    jrcxz 2f
    mov [rbx + 9], cl
2:  bts rcx, 40
    jecxz 3f
    mov [rbx + 10], cl
3:  expect "w3+1 w2+1 w1+1"

    lea rsi, [rbx + 300]
    lea rdi, [rbx + 400]
    mov ecx, 5
    rep movsd
    movsb
    rep stosq
    std
    mov ecx, 3
    rep movsw
    cld
    expect "r300+20 w400+20 r320+1 w420+1 r317+6 w417+6"

    mov byte ptr [rbx + 506], 1
    lea rsi, [rbx + 500]
    lea rdi, [rbx + 600]
    mov ecx, 50
    repe cmpsb
    lea rdi, [rbx + 503]
    mov al, 1
    repne scasb
    scasb
    scasb
    expect "w506+1 r500+7 r600+7 r503+4 r507+1 r508+1"

    mov eax, -1
    bt [rbx + 64], eax
    mov r10d, 200
    bts [rbx + 64], r10
    bt dword ptr [rbx + 64], 200
    mov eax, 0x1ff
    xlatb
    expect "r60+4 x88+8 r64+4 r255+1"

    set_base 0x1002, 1000
    set_base 0x1001, 2000
    mov edx, 8
    mov rax, fs:[16]
    mov fs:[rdx + rdx * 2 - 40], eax
    mov gs:[rdx], al
    movabs al, fs:[5]
    expect "r1016+8 w984+4 w2008+1 r1005+1"

    fldpi
    fstp tbyte ptr [rbx + 16]
    fild word ptr [rbx + 16]
    fistp qword ptr [rip + data + 32]
    fninit
    fxsave [rbx + 512]
    fxrstor [rbx + 512]
    expect "w16+10 r16+2 w32+8 w512+512 r512+512"

    movups xmm1, [rip + signs]
    lea rdi, [rbx + 32]
    maskmovdqu xmm1, xmm1
    expect "w32+4 w44+4"
#endif

#ifdef AVX2
    vmovups ymm9, [rip + signs]
    vmaskmovps ymm0, ymm9, [rbx]
    vpmaskmovq [rip + data + 64], ymm9, ymm9
    expect "r0+4 r12+12 w72+16"

    vmovups ymm4, [rip + dwords]
    vmovups ymm2, ymm9
    vpgatherdd ymm0, [rbx + ymm4 * 4 + 100], ymm2
    vpcmpeqd ymm2, ymm2, ymm2
    vgatherdpd xmm0, [rbx + xmm4 * 8 + 100], xmm2
    vmovups ymm12, [rip + qwords]
    vgatherqps xmm0, [rbx + ymm12 * 2 + 100], xmm9
    expect "r112+4 r100+4 r180+4 r184+4 r124+8 r92+8 r110+4 r118+4"

    mov eax, 6
    xor edx, edx
    xsave [rbx + 8192]
    xrstor [rip + data + 8192]
    expect "x8192+832 r8192+832"
#endif

#ifdef AVX512
    mask 0x800000000000000d
    vmovdqu8 [rbx + 64]{k1}, zmm0
    vaddpd zmm1{k1}{z}, zmm0, [rbx + 128]
    vmovups zmm17, [rbx + 192]
    vpmovqb [rip + data]{k1}, zmm0
    vpmovzxbd zmm1{k1}, [rbx]
    expect "w64+1 w66+2 w127+1 r128+8 r144+16 r192+64 w0+1 w2+2 r0+1 r2+2"

    mask 0x20
    vaddps zmm1{k1}, zmm0, dword ptr [rbx + 8]{1to16}
    vaddps xmm1{k1}, xmm0, dword ptr [rbx + 12]{1to4}
    vbroadcasti32x4 zmm1{k1}, [rbx + 16]
    vbroadcastsd zmm1{k1}, [rbx + 40]
    vaddss xmm1{k1}, xmm0, [rbx + 48]
    vpermd zmm1{k1}, zmm0, [rbx + 64]
    vextracti32x8 [rbx + 128]{k1}, zmm0, 1
    expect "r8+4 r20+4 r40+8 r64+64 w148+4"

    mask 0x10a1
    vcompresspd [rbx + 8]{k1}, zmm0
    vpexpandd zmm1{k1}, [rbx + 8]
    expect "w8+24 r8+16"

    vmovups zmm20, [rip + dwords]
    mask 0x8003
    vpscatterdd [rbx + zmm20 * 4 + 100]{k1}, zmm20
    vmovups zmm4, [rip + qwords]
    mask 0x82
    vgatherqpd zmm1{k1}, [rbx + zmm4 * 8 + 64]
    vpbroadcastq ymm21, rbx
    mask 1
    vpgatherqd xmm1{k1}, [ymm21 * 1 + 4]
    expect "w112+4 w96+4 w260+4 r48+8 r328+8 r4+4"

    mov eax, 0x26
    xor edx, edx
    xsavec [rbx + 8192]
    xrstor [rbx + 8192]
    expect "w8192+896 r8192+896"
#endif

    mov eax, 231 /* exit_group */
    syscall

    .section .note.GNU-stack, "", @progbits
