# The emulated machine's whole firmware: a 64 KiB ROM that enters Linux by its 32-bit boot
# protocol. emulate-ifma has already laid out memory, and defines the symbols in capitals.
        .set    rom, 0xf0000

        .code16
start:  cli
        lgdtl   %cs:gdt_pointer - start
        mov     %cr0, %eax
        and     $0x9fffffff, %eax       # caches on
        or      $1, %eax                # protected mode
        mov     %eax, %cr0
        ljmpl   $0x10, $rom + flat - start

        .code32
flat:   mov     $0x18, %eax
        mov     %eax, %ds
        mov     %eax, %es
        mov     %eax, %ss
        # Bochs loads the image as one run, but hands out its 1 MiB blocks in order of first use.
        xor     %ebx, %ebx
1:      mov     (%ebx), %eax
        add     $0x100000, %ebx
        cmp     $MEMORY, %ebx
        jb      1b
        xor     %ebx, %ebx
        xor     %ebp, %ebp
        xor     %edi, %edi
        mov     $PARAMETERS, %esi
        mov     $KERNEL, %eax
        jmp     *%eax

        .balign 8
gdt:    .quad   0, 0, 0x00cf9b000000ffff, 0x00cf93000000ffff
gdt_pointer:
        .word   gdt_pointer - gdt - 1
        .long   rom + gdt - start

        .code16
        .org    0xfff0                  # the reset vector
        ljmp    $rom >> 4, $0
        .org    0x10000
