// Like a BLAS kernel: no CFI, data in the frame pointer, and old return addresses in the frame.
// Both take a number of steps and a stale return address.
#define FUNCTION(name) .globl name; .type name, %function; name:
    .text
#ifdef __x86_64__
FUNCTION(kernel)
    push %rbp
    push %rbx
    push %r12
    mov %rsp, %rbx
    sub $200, %rsp
    and $-64, %rsp
    mov $24, %ecx
1:  mov %rsi, (%rsp,%rcx,8)
    dec %ecx
    jns 1b
    mov %rsp, %rbp // looks like a frame record, and leads to the wrong caller
    mov %rdi, %r12
2:  imul %r12, %rax
    test $1, %r12
    jz 3f
    push %rsi
    pop %rdx
3:  dec %r12
    jnz 2b
    mov %rbx, %rsp
    pop %r12
    pop %rbx
    pop %rbp
    ret
    .size kernel, . - kernel
    .globl kernel_end
kernel_end:

// Leaves through a register, so reading forward finds no return.
FUNCTION(opaque_kernel)
    push %rbp
    mov $1, %ebp
1:  dec %rdi
    jnz 1b
    lea 2f(%rip), %rax
    jmp *%rax
2:  pop %rbp
    ret
    .size opaque_kernel, . - opaque_kernel
#else
FUNCTION(kernel)
    sub sp, sp, #64
    stp x1, x1, [sp]
    stp x1, x1, [sp, #16]
1:  subs x0, x0, #1
    b.ne 1b
    add sp, sp, #64
    ret
    .size kernel, . - kernel
    .globl kernel_end
kernel_end:

FUNCTION(opaque_kernel)
    stp x29, x30, [sp, #-16]!
    mov x29, #1
    mov x30, #1
1:  subs x0, x0, #1
    b.ne 1b
    ldp x29, x30, [sp], #16
    ret
    .size opaque_kernel, . - opaque_kernel
#endif
    .section .note.GNU-stack, "", %progbits
