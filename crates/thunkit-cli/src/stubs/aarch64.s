// The binder of `thunkit stubs`, which x86_64.s explains.
// After a change, run: aarch64-linux-gnu-as aarch64.s -o aarch64.o
	.set STUB_SIZE, 40
	.set TO_WORD, 0
	.set TO_LIBRARY, 4
	.set TO_VERSION, 8
	.set NAME, 12
	.set HANDLE, 0
	.set OPENING, 8
	.set FILE, 16
	.set RTLD_LAZY_GLOBAL, 0x101

	.arch_extension sve
	.weak thunkit_stubs_missing

// Starts a function whose frame saves x19 to x22.
	.macro function name
	.p2align 4
	.type \name, %function
\name:	.cfi_startproc
	paciasp
	.cfi_negate_ra_state
	stp x29, x30, [sp, -48]!
	.cfi_def_cfa_offset 48
	mov x29, sp
	.cfi_def_cfa_register x29
	stp x19, x20, [sp, 16]
	stp x21, x22, [sp, 32]
	.cfi_offset x29, -48
	.cfi_offset x30, -40
	.irp n, 19, 20, 21, 22
	.cfi_offset x\n, 8 * (\n - 19) - 32
	.endr
	.endm

	.macro hidden name
	.weak \name
	.hidden \name
	function \name
	.endm

// Ends it with this instruction.
	.macro end name, last:vararg
	mov sp, x29
	ldp x19, x20, [sp, 16]
	ldp x21, x22, [sp, 32]
	ldp x29, x30, [sp], 48
	.cfi_def_cfa sp, 0
	.irp n, 19, 20, 21, 22, 29, 30
	.cfi_restore x\n
	.endr
	autiasp
	.cfi_negate_ra_state
	\last
	.cfi_endproc
	.size \name, . - \name
	.endm

// Changes the count of the library in x20, and leaves it in w9.
	.macro count operation
	add x11, x20, OPENING
9:	ldaxr w9, [x11]
	\operation w9, w9, 1
	stlxr w10, w9, [x11]
	cbnz w10, 9b
	.endm

// Stores x0 in the word of the record in x19.
	.macro remember
	ldrsw x9, [x19, TO_WORD]
	add x9, x19, x9
	stlr x0, [x9]
	.endm

// Stores or loads what the vector conventions pass or preserve. x22 says whether there is SVE.
	.macro vectors operation
	cbnz x22, 8f
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23
	\operation q\n, [sp, 16 * \n]
	.endr
	b 9f
8:	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23
	\operation z\n, [sp, \n, mul vl]
	.endr
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	\operation p\n, [sp, 192 + \n, mul vl]
	.endr
9:
	.endm

	.macro integers operation
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 18
	\operation x\n, [x29, 8 * \n - 160]
	.endr
	.endm

	.text
// Gives the function of the record in x0, or null.
	function find
	mov x19, x0
	ldrsw x20, [x19, TO_LIBRARY]
	add x20, x19, x20
	ldar x0, [x20]
	mov x21, x0			// not null if the result is to be remembered
	cbnz x0, 1f
	count add
	add x0, x20, FILE
	mov w1, RTLD_LAZY_GLOBAL
	bl dlopen
	count sub
	cbz x0, 4f
	cbnz w9, 1f
	mov x21, x0
	stlr x0, [x20]
1:	add x1, x19, NAME
	ldr w2, [x19, TO_VERSION]
	cbz w2, 2f
	add x2, x19, x2
	bl dlvsym
	b 3f
2:	bl dlsym
3:	cbz x0, 4f
	cbz x21, 4f
	remember
4:	end find, ret

// bool thunkit_stubs_available(void (*stub)(void));
	hidden thunkit_stubs_available
	add x0, x0, STUB_SIZE
	bl find
	cmp x0, 0
	cset w0, ne
	end thunkit_stubs_available, ret

// Gives the function of the record in x0, or the handler's stand-in, or ends the program.
	function resolve
	mov x19, x0
	bl find
	cbnz x0, 3f
	ldrsw x20, [x19, TO_LIBRARY]
	add x20, x19, x20
	adrp x21, :got:thunkit_stubs_missing
	ldr x21, [x21, :got_lo12:thunkit_stubs_missing]
	cbz x21, 2f
	bl dlerror
	mov x2, x0
	add x0, x20, FILE
	add x1, x19, NAME
	blr x21
	cbz x0, 1f
	remember
	b 3f
1:	mov x0, x19			// The handler may have put the library in place.
	bl find
	cbnz x0, 3f
2:	bl dlerror
	mov x4, x0
	mov w0, 2
	adrp x1, message
	add x1, x1, :lo12:message
	add x2, x19, NAME
	add x3, x20, FILE
	bl dprintf
	bl abort
3:	end resolve, ret

// Entered from a stub, with its record in x17. The kernel answers the mrs that asks about SVE.
	hidden __thunkit_stubs_bind
	sub sp, sp, 160 + 24 * 16
	integers stur
	mov x19, x17
	mrs x22, id_aa64pfr0_el1
	ubfx x22, x22, 32, 4
	cbz x22, 1f
	addvl sp, sp, -26
1:	vectors str
	bl __errno_location
	mov x20, x0
	ldr w21, [x20]
	mov x0, x19
	bl resolve
	mov x16, x0
	str w21, [x20]
	vectors ldr
	integers ldur
	end __thunkit_stubs_bind, br x16

	.section .rodata
message:
	.asciz "thunkit: cannot call `%s` of `%s`: %s\n"

	.section .note.GNU-stack, "", %progbits
// It suits branch target identification and signed return addresses.
	.section .note.gnu.property, "a", %note
	.p2align 3
	.long 4, 16, 5
	.asciz "GNU"
	.long 0xc0000000, 4, 3, 0
